select * from ({{ moved_on(count_reports, ['institution', 'modality', 'month']) }})
where reports != 0
