{% macro count_findings(schema) %}
    select
        institution,
        modality,
        date_trunc('month', report_time)::date as month,
        concept,
        count(distinct report_key) filter (is_present) as reports_present,
        count(*) as mentions
        {% for level in var('certainty_levels') %}
            , count(*) filter (certainty = '{{ level }}') as {{ level }}
        {% endfor %}
    from {{ source(schema, 'events') }}
    where concept is not null
    group by 1, 2, 3, 4
{% endmacro %}

{% macro count_sentences(schema) %}
    select
        institution,
        department,
        modality,
        count(*) as sentences,
        sum(sentences.token_count) as tokens,
        count(uncertain.report_key) as uncertain_sentences,
        sum(sentences.token_count) filter (uncertain.report_key is not null) as uncertain_tokens
    from {{ source(schema, 'sentences') }} as sentences
    inner join {{ source(schema, 'reports') }} as reports on sentences.report_key = reports.report_key
    left join {{ source(schema, 'is_uncertain') }} as uncertain
        on sentences.report_key = uncertain.report_key and sentences.sentence_no = uncertain.sentence_no
    group by 1, 2, 3
    union all by name
    select
        institution,
        department,
        modality
        {% for kind in ['negation', 'speculation'] %}
            , count(*) filter (kind = '{{ kind }}') as {{ kind }}_cues
            , sum(token_count) filter (kind = '{{ kind }}') as {{ kind }}_cue_tokens
        {% endfor %}
    from {{ source(schema, 'sentence_cues') }}
    inner join {{ source(schema, 'reports') }} using (report_key)
    group by 1, 2, 3
{% endmacro %}

{% macro count_cues(schema) %}
    select institution, department, modality, kind, regexp_replace(lower(cues.text), '\s+', ' ', 'g') as cue, count(*) as uses
    from {{ source(schema, 'sentence_cues') }} as cues
    inner join {{ source(schema, 'reports') }} using (report_key)
    group by 1, 2, 3, 4, 5
{% endmacro %}
