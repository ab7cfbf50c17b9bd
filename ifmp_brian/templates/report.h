#include <fstream>

static const int CLASSES = {{classes}};

static std::vector<std::string> read_labels() {
    std::vector<std::string> labels(CLASSES);
    std::ifstream file("labels.txt");
    for (auto& label : labels)
        if (!std::getline(file, label)) fail("labels.txt is missing or cut short");
    return labels;
}

// Prints a sample's line: the label of class `best`, and with --counts each class's spikes.
template <typename Counts> static void report(const Counts& counts, const int best) {
    static const std::vector<std::string> labels = read_labels();
    std::fputs(labels[best].c_str(), results);
    for (int c = 0; show_counts && c < CLASSES; c++) std::fprintf(results, "\t%lld", (long long)counts[c]);
    if (std::fputc('\n', results) == EOF || std::fflush(results)) fail(std::string("writing: ") + std::strerror(errno));
}
