// Prints, for each sample, the values that the output neurons' rates stand for, or with --counts their spikes.
{% include "samples.h" %}
static const double OUTPUT_GAIN[] = { {{output_gain|join(", ")}} };
static const double OUTPUT_OFFSET[] = { {{output_offset|join(", ")}} };

static void print_outputs() {
    for (int k = 0; k < {{outputs|length}}; k++) {
        const int count = OUTPUTS[k] < 0 ? 0 : {{get["outputs.count"]}}()[OUTPUTS[k]];
        const double value = OUTPUTS[k] < 0 ? -INFINITY : (double(count) / duration() - OUTPUT_OFFSET[k]) / OUTPUT_GAIN[k];
        std::fprintf(results, "%s%.10g", k ? "\t" : "", show_counts ? count : value);
    }
    end_line();
}

static int front_end() {
    each_sample(" is outside the range that the circuit can represent", [](int, double value) { return value; }, print_outputs);
    return 0;
}
