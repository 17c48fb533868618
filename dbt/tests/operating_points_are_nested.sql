select institution, modality, month
from {{ ref('modality_stats') }}
where not (
    0 <= reports_with_recommendation_high_precision
    and reports_with_recommendation_high_precision <= reports_with_recommendation_balanced
    and reports_with_recommendation_balanced <= reports_with_recommendation_high_recall
    and reports_with_recommendation_high_recall <= reports
)
