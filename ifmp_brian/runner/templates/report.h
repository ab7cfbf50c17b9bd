#include <fstream>

static const int CLASSES = {{classes}};

static std::vector<std::string> read_labels() {
    std::vector<std::string> labels(CLASSES);
    std::ifstream file("labels.txt");
    for (auto& label : labels)
        if (!std::getline(file, label)) fail("labels.txt is missing or cut short");
    return labels;
}

// The most spikes, then the highest potential. Classes equal in both draw lots.
static int decide(const std::vector<int>& counts, const std::vector<double>& potential) {
    std::vector<int> leaders = {0};
    for (int c = 1; c < CLASSES; c++) {
        const auto own = std::pair(counts[c], potential[c]), best = std::pair(counts[leaders[0]], potential[leaders[0]]);
        if (own > best) leaders.clear();
        if (own >= best) leaders.push_back(c);
    }
    const double highest = potential[leaders[0]] + 0.0;
    uint64_t bits;
    std::memcpy(&bits, &highest, sizeof bits);
    return leaders[bits % {{prime}} % leaders.size()];
}

static long reported = 0, ties = 0;

// Prints a sample's line: its label, and with --counts each class's spikes.
static void report(const std::vector<int>& counts, const std::vector<double>& potential) {
    static const std::vector<std::string> labels = read_labels();
    const int most = *std::max_element(counts.begin(), counts.end());
    reported++, ties += most > 0 && std::count(counts.begin(), counts.end(), most) > 1;
    std::fputs(labels[decide(counts, potential)].c_str(), results);
    for (int c = 0; show_counts && c < CLASSES; c++) std::fprintf(results, "\t%lld", (long long)counts[c]);
    end_line();
}

// Returns the program's exit status.
static int finish() {
    if (ties) std::fprintf(stderr, "%ld of %ld samples had a tie in spikes, which potentials or lots decided\n", ties, reported);
    return 0;
}
