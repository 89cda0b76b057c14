! MPI through mpif.h, in the fixed form. It also builds with MPICH.
      program classic
      implicit none
      include 'mpif.h'
      integer rank, ranks, length, error
      character*(MPI_MAX_LIBRARY_VERSION_STRING) library

      call MPI_Init(error)
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
      call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
      call pass_round(rank, ranks)
      call reduce(rank, ranks)
      call use_addresses(rank)
      call use_strings
      call use_old_attributes
      call MPI_Get_library_version(library, length, error)
      if (rank .eq. 0) then
        print '(i0, 2a)', ranks, ' ranks agree on ', library(:length)
      end if
      call MPI_Finalize(error)
      end

      subroutine pass_round(rank, ranks)
      implicit none
      include 'mpif.h'
      integer rank, ranks, left, got, which, error
      integer requests(2), status(MPI_STATUS_SIZE)
      double precision started

      started = MPI_Wtime()
      left = mod(rank + ranks - 1, ranks)
      requests(1) = MPI_REQUEST_NULL
      call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG,
     &  MPI_COMM_WORLD, requests(2), error)
      call MPI_Send(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 7,
     &  MPI_COMM_WORLD, error)
      call MPI_Waitany(2, requests, which, status, error)
      call check(which .eq. 2, 'requests count from 1')
      call check(got .eq. left, 'the message arrives')
      call check(status(MPI_SOURCE) .eq. left, 'the source')
      call check(status(MPI_TAG) .eq. 7, 'the tag')
      call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE, error)
      call check(which .eq. MPI_UNDEFINED, 'no request is left')
      call check(started .gt. 0, 'the clock gives a number')
      end

      subroutine reduce(rank, ranks)
      implicit none
      include 'mpif.h'
      integer rank, ranks, total, op, error
      external add

      call MPI_Op_create(add, .true., op, error)
      total = rank + 1
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, op,
     &  MPI_COMM_WORLD, error)
      call check(total .eq. ranks * (ranks + 1) / 2, 'the sum')
      call MPI_Op_free(op, error)
      end

      subroutine add(given, total, length, datatype)
      implicit none
      include 'mpif.h'
      integer length, datatype, given(length), total(length)

      call check(datatype .eq. MPI_INTEGER, 'the datatype of the sum')
      total = total + given
      end

      subroutine use_addresses(rank)
      implicit none
      include 'mpif.h'
      integer rank, placed, number, error
      integer(MPI_ADDRESS_KIND) address(1)
! The compiler must expect any call to change it.
      common /exposed/ number

      number = rank + 40
      call MPI_Get_address(number, address(1), error)
      call MPI_Type_create_hindexed(1, (/1/), address, MPI_INTEGER,
     &  placed, error)
      call MPI_Type_commit(placed, error)
      call MPI_Bcast(MPI_BOTTOM, 1, placed, 0, MPI_COMM_WORLD, error)
      call check(number .eq. 40, 'addresses count from MPI_BOTTOM')
      call MPI_Type_free(placed, error)
      end

      subroutine use_strings
      implicit none
      include 'mpif.h'
      integer info, error
      logical found
      character*8 text

      call MPI_Info_create(info, error)
      call MPI_Info_set(info, '  colour ', ' red  ', error)
      text = 'xxxxxxxx'
      call MPI_Info_get(info, 'size', len(text), text, found, error)
      call check(.not. found, 'an absent key')
      call check(text .eq. 'xxxxxxxx', 'it leaves the value alone')
      call MPI_Info_get(info, 'colour', len(text), text, found, error)
      call check(found .and. text .eq. 'red', 'blanks are trimmed')
      call MPI_Info_free(info, error)
      end

      subroutine use_old_attributes
      implicit none
      include 'mpif.h'
      integer key, copy, got, error
      logical found

      call MPI_Attr_get(MPI_COMM_WORLD, MPI_TAG_UB, got, found, error)
      call check(found .and. got .ge. 32767, 'the largest tag')
      call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,
     &  error)
      call MPI_Attr_put(MPI_COMM_WORLD, key, -5, error)
      call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
      call MPI_Attr_get(copy, key, got, found, error)
      call check(found .and. got .eq. -5, 'the copied attribute')
      call MPI_Comm_free(copy, error)
      end

      include 'check.inc'
