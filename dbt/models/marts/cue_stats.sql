select * from ({{ incremental_counts(count_cues, ['institution', 'department', 'modality', 'kind', 'cue']) }})
where uses != 0
