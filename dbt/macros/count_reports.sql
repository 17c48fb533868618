{# The measures of modality_stats over the reports in one source schema. #}
{% macro count_reports(schema) %}
    select
        institution,
        modality,
        date_trunc('month', report_time)::date as month,
        count(*) as reports,
        sum(sentences) as sentences,
        sum(events) as events
        {% for point in var('operating_points') %}
            , count(*) filter (recommendations_{{ point }} > 0) as reports_with_recommendation_{{ point }}
            , sum(recommendations_{{ point }}) as recommendations_{{ point }}
            {% for type in var('entity_types') %}
                , sum({{ type }}_entities_{{ point }}) as {{ type }}_entities_{{ point }}
            {% endfor %}
        {% endfor %}
    from {{ source(schema, 'reports') }}
    left join (
        select report_key, count(*) as sentences from {{ source(schema, 'sentences') }} group by report_key
    ) using (report_key)
    left join (
        select report_key, count(*) as events from {{ source(schema, 'events') }} group by report_key
    ) using (report_key)
    left join (
        select
            report_key
            {% for point in var('operating_points') %}
                , count(*) filter (is_{{ point }}) as recommendations_{{ point }}
                {% for type in var('entity_types') %}
                    , sum({{ type }}_count) filter (is_{{ point }}) as {{ type }}_entities_{{ point }}
                {% endfor %}
            {% endfor %}
        from {{ source(schema, 'recommendation_candidates') }}
        group by report_key
    ) using (report_key)
    group by 1, 2, 3
{% endmacro %}
