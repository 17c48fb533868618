select *
from ({{ incremental_counts(count_measures, ['institution', 'written_name', 'month', 'measure', 'is_lower_better']) }})
where denominator != 0
