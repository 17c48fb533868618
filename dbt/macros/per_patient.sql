{#
    A mart that is kept from night to night, and computed again only for the patients whom a night touches. Its SQL reads
    the source `touched`, and gives all rows of those patients, which replace their earlier rows. A report with no
    patient counts as a patient of its own, in a mart that has report_key.
#}
{% materialization per_patient, adapter='duckdb' %}
    {% if 'patient_key' not in model.columns %}
        {{ exceptions.raise_compiler_error('A per_patient model must declare the column patient_key.') }}
    {% endif %}
    {% set key = 'coalesce(mart.patient_key, mart.report_key)' if 'report_key' in model.columns else 'mart.patient_key' %}
    {% set touched %}
        touched.patients as patients on {{ key }} = coalesce(patients.patient_key, patients.report_key)
    {% endset %}
    {% call statement('main') %}
        create schema if not exists recomputed;

        create or replace table recomputed.{{ this.identifier }} as
        select
            {% for column in model.columns.values() %}
                mart."{{ column.name }}"::{{ column.data_type }} as "{{ column.name }}"{{ ',' if not loop.last }}
            {% endfor %}
        from (
            {{ sql }}
        ) as mart
        semi join {{ touched }};

        create or replace view {{ this }} as
        select * from previous.{{ this.identifier }} as mart anti join {{ touched }}
        union all
        select * from recomputed.{{ this.identifier }};
    {% endcall %}
    {% do adapter.commit() %}
    {{ return({'relations': [this.incorporate(type='view')]}) }}
{% endmaterialization %}

{# ref() gives all rows of a per_patient mart. In another one, touched_rows(ref(...)) gives the touched patients' alone. #}
{% macro touched_rows(mart) %}
    {{ return(mart if model.resource_type == 'unit_test' else mart.incorporate(path={'schema': 'recomputed'})) }}
{% endmacro %}
