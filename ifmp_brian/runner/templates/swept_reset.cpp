{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}
{% block maincode %}
    const int _vectorisation_idx = -1;
    {{scalar_code|autoindent}}
    const float* __restrict _fired = {{_fired_array}};
    // Chosen bit by bit, since the compiler would turn ?: back into a branch.
    const auto _choose = [](const float fired, const auto after, auto before) {
        std::conditional_t<sizeof before == 8, int64_t, int32_t> a = 0, b = 0, mask = -int32_t(fired);
        std::memcpy(&a, &after, sizeof after);
        std::memcpy(&b, &before, sizeof before);
        b = (a & mask) | (b & ~mask);
        std::memcpy(&before, &b, sizeof before);
        return before;
    };
    #pragma GCC ivdep
    for (int _idx = 0; _idx < N; _idx++) {
        {{where_fired(vector_code)|autoindent}}
    }
{% endblock %}
