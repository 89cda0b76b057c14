// Spends its time in a template's member, and needs no MPI.
#include <ctime>

namespace physics {
template <typename Number> struct Grid {
    volatile Number total = 0;
    __attribute__((noinline)) void relax(int steps) {
        for (int step = 0; step < steps; step++) total = total + 1;
    }
};
}

int main() {
    physics::Grid<double> grid;
    while (std::clock() < CLOCKS_PER_SEC / 3) grid.relax(1000000);
}
