! Gives one routine buffers of two types, which gfortran 10 and later
! refuse by default. They warn at best, so the lint leaves this out.
      program mixed
      include 'mpif.h'
      integer whole, error
      character*5 word

      call MPI_Init(error)
      whole = 3
      word = 'mixed'
      call MPI_Bcast(whole, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
      call MPI_Bcast(word, 5, MPI_CHARACTER, 0, MPI_COMM_WORLD, error)
      print '(i0, 1x, a)', whole, word
      call MPI_Finalize(error)
      end
