{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}
{% block maincode %}
    const int _vectorisation_idx = -1;
    {{scalar_code|autoindent}}
    float* __restrict _fired = {{_fired_array}};
    for (int _idx = 0; _idx < N; _idx++) {
        {{vector_code|autoindent}}
        _fired[_idx] = _cond;
    }
    {% if _listed %}
    int32_t* __restrict _spikes = {{get_array_name(eventspace_variable)}};
    int32_t _count = 0, _idx = 0;
    #ifdef __AVX512F__
    // Sixteen at a time, which no compiler makes of the loop below. Writing all 16 is quicker, and stays within N.
    for (__v16si _these = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}; _idx + 16 <= N; _idx += 16, _these += 16) {
        const __mmask16 _which = _mm512_cmplt_ps_mask(_mm512_setzero_ps(), _mm512_loadu_ps(_fired + _idx));
        _mm512_storeu_si512(_spikes + _count, _mm512_maskz_compress_epi32(_which, __m512i(_these)));
        _count += __builtin_popcount(_which);
    }
    #endif
    while (_idx < N) {
        // A silent stretch is passed over with a few vector operations.
        const int32_t _end = std::min<int32_t>(_idx + 128, N);
        int32_t _any = _end - _idx < 128;
        if (!_any)
            for (int _k = 0; _k < 128; _k++) _any |= -int32_t(_fired[_idx + _k] > 0);
        for (_idx = _any ? _idx : _end; _idx < _end; _idx++) {
            _spikes[_count] = _idx;
            _count += _fired[_idx] > 0;
        }
    }
    _spikes[N] = _count;
    {% endif %}
{% endblock %}
