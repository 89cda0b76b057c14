project('judged', 'fortran')
executable('modern', 'modern.f90', dependencies: dependency('mpi', language: 'fortran', method: 'config-tool'))
