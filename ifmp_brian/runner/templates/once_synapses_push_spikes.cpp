{# USES_VARIABLES { _n_sources, _n_targets, delay, _source_dt } #}
{# Brian2's queue still sorts the synapses by source and rounds their delays. once_synapses.cpp does the rest. #}
{% extends 'synapses_push_spikes.cpp' %}
{% block maincode %}
{% endblock %}
