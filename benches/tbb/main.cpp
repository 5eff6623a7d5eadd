// oneTBB's side of the suite. It speaks the protocol of `src/protocol.rs`, and calls the Rust kernels.
// Usage: tbb WORKLOAD THREADS

#include <tbb/flow_graph.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/parallel_invoke.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <deque>
#include <functional>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

struct Particle {
    float lanes[8];
};

struct Chore {
    uint64_t value;
    uint32_t rounds;
};

extern "C" {
Particle make_particle(size_t index);
void integrate(Particle* items, size_t len);
uint64_t sum_particles(const Particle* items, size_t len);
Chore make_chore(size_t index, bool skewed);
void work(Chore* items, size_t len);
uint64_t sum_chores(const Chore* items, size_t len);
size_t predecessor(size_t node, size_t which);
uint64_t node_value(size_t node, uint64_t inputs);
}

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

struct Case {
    // Takes the number of the way to run it, from 0 up to `ways`. The best is chosen.
    std::function<void(size_t)> run;
    std::function<uint64_t()> checksum;
    size_t ways = 1;
    bool sleeps = false;
};

static std::pair<int64_t, double> run_round(const Case& test, size_t way) {
    const auto start = Clock::now();
    const auto cpu = std::clock();
    std::vector<int64_t> times;
    while (test.sleeps ? times.size() < 16 : times.size() < 5 || Clock::now() - start < nanoseconds(40'000'000)) {
        if (test.sleeps) std::this_thread::sleep_until(start + nanoseconds(8'333'333) * (times.size() + 1));
        const auto begun = Clock::now();
        test.run(way);
        times.push_back(nanoseconds(Clock::now() - begun).count());
    }
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    const double load = 100.0 * double(std::clock() - cpu) / CLOCKS_PER_SEC / seconds;
    std::sort(times.begin(), times.end());
    return {times[times.size() / 2], load};
}

static void serve(const Case& test) {
    for (int run = 0; run < 3; ++run) test.run(0);
    const uint64_t checksum = test.checksum();
    std::pair<int64_t, size_t> best{INT64_MAX, 0};
    for (size_t trial = 0; test.ways > 1 && trial < 2 * test.ways; ++trial)
        best = std::min(best, {run_round(test, trial % test.ways).first, trial % test.ways});
    std::cout << checksum << std::endl;
    for (std::string line; std::getline(std::cin, line);) {
        const auto [median, load] = run_round(test, best.second);
        std::cout << median << ' ' << load << std::endl;
    }
}

// Tries each grain size with the default, the simple and the affinity partitioner.
template <class T>
static void loop(std::vector<T> items, void (*kernel)(T*, size_t), uint64_t (*sum)(const T*, size_t),
                 std::vector<size_t> grains, bool sleeps = false) {
    tbb::affinity_partitioner affinity;
    auto run = [&](size_t way) {
        const tbb::blocked_range<size_t> all(0, items.size(), grains[way / 3]);
        auto body = [&](const tbb::blocked_range<size_t>& part) { kernel(&items[part.begin()], part.size()); };
        if (way % 3 == 0) tbb::parallel_for(all, body);
        if (way % 3 == 1) tbb::parallel_for(all, body, tbb::simple_partitioner());
        if (way % 3 == 2) tbb::parallel_for(all, body, affinity);
    };
    serve({run, [&] { return sum(items.data(), items.size()); }, 3 * grains.size(), sleeps});
}

static void particles(size_t count, std::vector<size_t> grains) {
    std::vector<Particle> items;
    for (size_t index = 0; index < count; ++index) items.push_back(make_particle(index));
    loop(items, integrate, sum_particles, grains);
}

static void chores(bool skewed, std::vector<size_t> grains) {
    std::vector<Chore> items;
    for (size_t index = 0; index < 1000; ++index) items.push_back(make_chore(index, skewed));
    loop(items, work, sum_chores, grains, !skewed);
}

static uint64_t fib(uint32_t n) {
    if (n < 2) return n;
    uint64_t a = 0, b = 0;
    tbb::parallel_invoke([&] { a = fib(n - 1); }, [&] { b = fib(n - 2); });
    return a + b;
}

template <class Task>
static void spawn(const Task& task) {
    tbb::task_group group;
    for (size_t number = 0; number < 10'000; ++number) group.run([&task, number] { task(number); });
    group.wait();
}

static void graph() {
    using namespace tbb::flow;
    constexpr size_t width = 40, count = 25 * width;
    tbb::flow::graph flow;
    std::vector<uint64_t> values(count);
    std::deque<continue_node<continue_msg>> nodes;
    for (size_t node = 0; node < count; ++node) {
        const size_t edges = node < width ? 0 : 3;
        nodes.emplace_back(flow, [&values, node, edges](continue_msg) {
            uint64_t inputs = 0;
            for (size_t which = 0; which < edges; ++which) inputs += values[predecessor(node, which)];
            values[node] = node_value(node, inputs);
            return continue_msg();
        });
        for (size_t which = 0; which < edges; ++which) make_edge(nodes[predecessor(node, which)], nodes[node]);
    }
    auto run = [&](size_t) {
        for (size_t node = 0; node < width; ++node) nodes[node].try_put(continue_msg());
        flow.wait_for_all();
    };
    auto last_layer = [&] {
        uint64_t sum = 0;
        for (size_t node = count - width; node < count; ++node) sum += values[node];
        return sum;
    };
    serve({run, last_layer});
}

static void run_workload(const std::string& workload) {
    uint64_t result = 0;
    auto count_spawned = [] {
        std::atomic<uint64_t> sum{0};
        spawn([&](size_t number) { sum += number; });
        return sum.load();
    };
    if (workload == "join") serve({[&](size_t) { result = fib(30); }, [&] { return result; }});
    if (workload == "spawn") serve({[](size_t) { spawn([](size_t) {}); }, count_spawned});
    if (workload == "for_100k") particles(100'000, {256, 1024, 4096, 12'500, 50'000});
    if (workload == "for_1k") particles(1000, {64, 125, 250, 500, 1000});
    if (workload == "skewed") chores(true, {1, 2, 5, 10, 25});
    if (workload == "burst") chores(false, {8, 32, 125, 500});
    if (workload == "graph") graph();
}

int main(int count, char** arguments) {
    if (count != 3) return 2;
    const int threads = std::stoi(arguments[2]);
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
    tbb::task_arena(threads).execute([&] { run_workload(arguments[1]); });
}
