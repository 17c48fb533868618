{#
    dbt builds a table or view under another name and then swaps it in, for the sake of its readers. A night's database
    is new and has no readers, so our models are simply created, which halves what dbt spends on each. A site's models,
    and any that exist already, get dbt's own materializations, with their hooks and other options.
#}
{% materialization table, adapter='duckdb', supported_languages=['sql', 'python'] %}
    {{ return(create_in_place('table') if is_ours_and_new() else dbt.materialization_table_duckdb()) }}
{% endmaterialization %}

{% materialization view, adapter='duckdb' %}
    {{ return(create_in_place('view') if is_ours_and_new() else dbt.materialization_view_duckdb()) }}
{% endmaterialization %}

{% macro is_ours_and_new() %}
    {{ return(model.fqn[1] != 'site' and load_cached_relation(this) is none) }}
{% endmacro %}

{% macro create_in_place(type) %}
    {% call statement('main', auto_begin=false) %}
        create {{ type }} {{ this }} as {{ sql }}
    {% endcall %}
    {{ return({'relations': [this.incorporate(type=type)]}) }}
{% endmacro %}
