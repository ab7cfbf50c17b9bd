{# Runs the caller's code for the `_size` neurons from `_first` on, in each block that has one yet to fire. #}
{% macro unspent_blocks(spent, block) %}
    const auto _each = [&](const int _first, const auto _size) {
        int32_t& _spent = {{spent}}[_first / {{block}}];
        if (_spent == _size) return;
{{caller()}}
    };
    constexpr int _rest = N % {{block}};
    for (int _first = 0; _first < N - _rest; _first += {{block}}) _each(_first, std::integral_constant<int, {{block}}>());
    if (_rest) _each(N - _rest, std::integral_constant<int, _rest>());
{% endmacro %}
