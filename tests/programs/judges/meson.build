project('judged', 'c', 'cpp')
executable('exchange', 'exchange.c', dependencies: dependency('mpi', language: 'c', method: 'config-tool'))
executable('gather', 'gather.cpp', dependencies: dependency('mpi', language: 'cpp', method: 'config-tool'))
