{# USES_VARIABLES { N } #}
{# ALLOWS_SCALAR_WRITE #}
{% extends 'common_group.cpp' %}
{% import 'once.h' as once %}
{% block maincode %}
    const size_t _vectorisation_idx = -1;
    {{scalar_code|autoindent}}
    {% call once.unspent_blocks(_spent_array, _block) %}
        #pragma GCC ivdep
        for (int _idx = _first; _idx < _first + _size; _idx++) {
            const size_t _vectorisation_idx = _idx;
            {{vector_code|autoindent}}
        }
    {% endcall %}
{% endblock %}
