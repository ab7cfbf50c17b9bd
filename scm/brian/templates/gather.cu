// One neuron's input. It sums in the order of the C++ code and without atomics, so that both round alike.
__device__ inline double {{name}}(const int neuron, double sum) {
    const int output = neuron % {{outputs}}, group = neuron / {{outputs}} % {{groups}};
    const int column = neuron / {{outputs * groups}} % {{columns}}, row = neuron / {{outputs * groups * columns}};
    {% if opens %}
    sum = 0;
    {% endif %}
    {% if steps %}
    const double before = sum;
    sum = 0;
    {% endif %}
    {% if maximum %}
    double largest = -INFINITY;
    {% endif %}
    for (int ky = 0; ky < {{kernel[0]}}; ky++)
    for (int kx = 0; kx < {{kernel[1]}}; kx++) {
        const int y = row * {{stride[0]}} - {{padding[0]}} + ky * {{dilation[0]}};
        const int x = column * {{stride[1]}} - {{padding[1]}} + kx * {{dilation[1]}};
        if (y < 0 || y >= {{height}} || x < 0 || x >= {{width}}) continue;
        const auto* sent = brian::d{{sent}} + ((y * {{width}} + x) * {{groups}} + group) * {{inputs}};
        {% if maximum %}
        for (int channel = 0; channel < {{inputs}}; channel++)
            if (sent[channel] > largest) largest = sent[channel];
        {% else %}
        {% if depthwise %}
        const double* weights = _namespace{{buffer}} + (ky * {{kernel[1]}} + kx) * {{groups}} + group;
        {% else %}
        const long tap = (long({{group_at}} * {{blocks}} + output / {{block}}) * {{stored[0]}} + ky) * {{stored[1]}} + kx;
        const auto* weights = _namespace{{buffer}} + tap * {{inputs * block}} + output % {{block}};
        {% endif %}
        for (int channel = 0; channel < {{inputs}}; channel++)
            if (sent[channel] != 0) sum += double(weights[long(channel) * {{block}}]) * sent[channel];
        {% endif %}
    }
    {% if steps %}
    sum = before + sum * _namespace{{steps}}[group * {{outputs}} + output];
    {% endif %}
    return {{"sum + largest" if maximum else "sum / %d.0" % divisor}};
}
