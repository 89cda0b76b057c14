      program old
      implicit none
      include 'fpvm3.h'
      integer tid, info
      call pvmfmytid(tid)
      call pvmfparent(info)
      if (tid .gt. 0 .and. info .eq. PvmNoParent) print '(a)', 'alone'
      call pvmfexit(info)
      end
