select * from ({{ incremental_counts(count_reports, ['institution', 'modality', 'month']) }})
where reports != 0
