// hpf.h in C++, with its complex numbers.
#include <hpf.h>

#include <complex>
#include <iostream>

int main() {
    hpf_dim dim{};
    dim.extent = 5, dim.format = HPF_BLOCK;
    hpf_array array = hpf_create(MPI_COMM_WORLD, HPF_DOUBLE_COMPLEX, 1, &dim);
    std::complex<double> value(1, -2), sum;
    hpf_fill(array, &value);
    hpf_reduce(HPF_SUM, array, nullptr, &sum);
    std::cout << sum << std::endl;
}
