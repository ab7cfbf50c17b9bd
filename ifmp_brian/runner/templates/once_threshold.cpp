{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}
{% import 'once.h' as once %}
{% block maincode %}
    const int _vectorisation_idx = -1;
    {{scalar_code|autoindent}}
    int32_t *_spikes = {{get_array_name(eventspace_variable)}}, _count = 0;
    {% call once.unspent_blocks(_spent_array, _block) %}
        // Few steps have a spike, and vectors can tell that.
        int64_t _any = 0;
        #pragma omp simd reduction(| : _any)
        for (int _idx = _first; _idx < _first + _size; _idx++) {
            {{vector_code|autoindent}}
            _any |= -int64_t(_cond);
        }
        for (int _idx = _first; _any && _idx < _first + _size; _idx++) {
            {{vector_code|autoindent}}
            if (_cond) _spikes[_count++] = _idx, _spent++;
        }
    {% endcall %}
    _spikes[N] = _count;
{% endblock %}
