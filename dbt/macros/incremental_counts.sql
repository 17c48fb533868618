{# Yesterday's counts, plus those of the rows that tonight adds, less those of the rows that it retires. So a night never
   reads history. `count` is a macro that counts the rows of one source schema. #}
{% macro incremental_counts(count, keys, derived=[]) %}
    {% set measures = 'columns(* exclude (' ~ keys | join(', ') ~ '))' %}
    select {{ keys | join(', ') }}, coalesce(sum({{ measures }}), 0)::bigint as '\0'
    from (
        select * {% if derived %} exclude ({{ derived | join(', ') }}) {% endif %}
        from {{ source('previous', this.name) }}
        union all by name ({{ count('added') }})
        union all by name (select {{ keys | join(', ') }}, -{{ measures }} as '\0' from ({{ count('retired') }}))
    )
    group by {{ keys | join(', ') }}
{% endmacro %}
