{# USES_VARIABLES { _synaptic_pre } #}
{% extends 'common_group.cpp' %}
{% block maincode %}
    // A synapse carries one spike at most, so those that are due in a step can be a list that runs through them.
    const CSpikeQueue& _queue = *{{pathway.name}}.queue[0];
    static std::vector<int32_t> _ring, _links({{_dynamic__synaptic_pre}}.size());
    const int64_t _step = steps.timestep[0];
    if (_step == 0) _ring.assign(size_t(2) << std::ilogb(_queue.queue.size()), -1);
    int32_t *__restrict _due = _ring.data(), *__restrict _next = _links.data();
    const int64_t _wrap = _ring.size() - 1;
    const int32_t *_spikes = {{_spike_list}}, *__restrict _delays = _queue.delays;
    for (int _n = 0; _n < _spikes[_num_{{_spike_list}} - 1]; _n++)
        for (const int _synapse : _queue.synapses[_spikes[_n]])
            _next[_synapse] = std::exchange(_due[(_step + _delays[_synapse]) & _wrap], _synapse);
    const size_t _vectorisation_idx = -1;
    {{scalar_code|autoindent}}
    for (int32_t _idx = std::exchange(_due[_step & _wrap], -1); _idx >= 0; _idx = _next[_idx]) {
        {{vector_code|autoindent}}
    }
{% endblock %}
