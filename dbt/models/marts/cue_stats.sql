select * from ({{ moved_on(count_cues, ['institution', 'department', 'modality', 'kind', 'cue']) }})
where uses != 0
