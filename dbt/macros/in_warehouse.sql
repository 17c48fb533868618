{# A published table that dbt does not build, such as `reports`. It is a model only so that a site can ref() it. #}
{% materialization in_warehouse, adapter='duckdb' %}
    {% do store_raw_result('main', message='OK', code='OK', rows_affected=-1) %}
    {{ return({'relations': []}) }}
{% endmaterialization %}
