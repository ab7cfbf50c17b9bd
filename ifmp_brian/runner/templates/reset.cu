{# USES_VARIABLES { N } #}
{# brian2cuda's own puts scalar and vector code in one scope, which does not compile if both read one shared variable. #}
{% extends 'common_group.cu' %}
{% block kernel_maincode %}
    const int32_t* _spikes = {{get_array_name(eventspace_variable)}};
    if (_idx >= _spikes[N]) return;
    _idx = _spikes[_idx];
    {{super()}}
{% endblock %}
