select * from ({{ incremental_counts(count_radiologists, ['institution', 'written_name', 'modality', 'month']) }})
where reports != 0
