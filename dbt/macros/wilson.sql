{# A rate with its 95% Wilson score interval, as the columns NAME, NAME_low and NAME_high. NULL when nothing is counted. #}
{% macro rate_with_interval(name, numerator, denominator) %}
    {% set z = 1.959964 %}
    {% set n = 'nullif(' ~ denominator ~ ', 0)::double' %}
    {{ numerator }} / {{ n }} as {{ name }}
    {% for end, sign in [('low', '-'), ('high', '+')] %}
        , round(
            (
                {{ numerator }} + {{ z * z / 2 }}
                {{ sign }} {{ z }} * sqrt({{ numerator }} * ({{ n }} - {{ numerator }}) / {{ n }} + {{ z * z / 4 }})
            ) / ({{ n }} + {{ z * z }}),
            4
        ) + 0 as {{ name }}_{{ end }}  {# adding 0 turns -0.0 into 0.0 #}
    {% endfor %}
{% endmacro %}
