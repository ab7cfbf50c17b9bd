// Prints, for each sample, the class that fired {{"first" if coding == "time" else "most"}}.
{% include "samples.h" %}
{% include "report.h" %}
static int front_end() {
    each_sample([] {
        std::vector<int> counts(CLASSES);
        std::vector<double> potentials(CLASSES);
        for (int c = 0; c < CLASSES; c++) counts[c] = evidence(c), potentials[c] = potential(c);
        report(counts, potentials);
    });
    return finish();
}
