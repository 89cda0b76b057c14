! Every routine of PVM's Fortran library but those for handlers, which the manual denies it.
! The first task spawns two workers.
module checks
  implicit none
  include 'fpvm3.h'
  ! Each takes data of many types, which gfortran would refuse.
  interface
    subroutine pvmfpack(what, data, count, stride, info)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: data
      integer :: what, data(*), count, stride, info
    end subroutine
    subroutine pvmfunpack(what, data, count, stride, info)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: data
      integer :: what, data(*), count, stride, info
    end subroutine
  end interface
contains
  subroutine show(what, value)
    character(*), intent(in) :: what
    integer, intent(in) :: value
    print '(a, " -> ", i0)', what, value
  end subroutine

  subroutine holds(what, truth)
    character(*), intent(in) :: what
    logical, intent(in) :: truth
    print '(a, ": ", l1)', what, truth
  end subroutine

  subroutine either(datatype, x, y, count, info)
    integer, intent(in) :: datatype, count, y(count)
    integer, intent(inout) :: x(count)
    integer, intent(out) :: info
    x = ior(x, y)
    info = datatype - INTEGER4
  end subroutine
end module

program fortran
  use checks
  implicit none
  external :: PvmMax, PvmMin, PvmSum, PvmProduct
  integer :: me, parent, info, buffer, workers(2)
  character(1024) :: self

  call get_command_argument(0, self)
  call pvmfmytid(me)
  call pvmfparent(parent)
  call pvmfsetopt(PVMAUTOERR, 0, info)
  if (parent > 0) then
    call work
  else
    call show('parent', parent)
    call machine
    call packing(PVMDEFAULT)
    call packing(PVMRAW)
    call strings
    call buffers
    call messages
    call mailboxes
    call lead
    call killing
    call pvmfexit(info)
    call show('exit', info)
    ! Ignores the SIGTERM that it is about to be sent.
    call signal(15, 1)
    call pvmfhalt(info)
    call show('halt', info)
  end if

contains

  subroutine loop_back
    call pvmfsend(me, 1, info)
    call pvmfrecv(me, 1, buffer)
  end subroutine

  subroutine machine
    integer :: hosts, formats, host, speed, own_host, code, clock(4), value
    character(64) :: name, architecture
    hosts = 0
    name = repeat('x', 64)
    call pvmfconfig(hosts, formats, host, name, architecture, speed, info)
    print '(a, 3(1x, i0))', 'config', hosts, formats, speed
    call holds('config succeeds', info >= 0)
    call holds('the name is padded', name(60:) == '')
    call pvmftidtohost(me, own_host)
    call holds('tidtohost', host == own_host)
    call pvmfarchcode(architecture, code)
    call holds('archcode', code > 0)
    call pvmfmstat(name, info)
    call show('mstat', info)
    call pvmfmstat('absent', info)
    call show('mstat of an absent host', info)
    call pvmfaddhost(name, info)
    call show('addhost of this host', info)
    call pvmfdelhost('absent', info)
    call show('delhost of an absent host', info)
    call pvmfhostsync(host, clock(1), clock(2), clock(3), clock(4), info)
    call holds('hostsync', info == 0 .and. clock(1) > 1000000000)
    call pvmfstartpvmd('', 1, info)
    call show('startpvmd', info)
    call pvmfsetopt(PVMROUTE, PVMROUTEDIRECT, value)
    call show('setopt', value)
    call pvmfgetopt(PVMROUTE, value)
    call show('getopt', value)
    call pvmfsetopt(PVMROUTE, PVMALLOWDIRECT, value)
    call pvmfcatchout(1, info)
    call pvmfgetopt(PVMOUTPUTTID, value)
    call holds('catchout', info == 0 .and. value == me)
    call pvmfcatchout(0, info)
    call pvmfperror('expected', info)
    call show('perror', info)
    call pvmfsleep(0)
  end subroutine

  subroutine packing(encoding)
    integer, intent(in) :: encoding
    integer(1) :: i1(3)
    integer(2) :: i2(3)
    integer(4) :: i4(3)
    integer(8) :: i8(3)
    real(4) :: r4(3)
    real(8) :: r8(3)
    complex(4) :: c4(3)
    complex(8) :: c8(3)
    i4 = [1, 2, -3]
    i1 = int(i4, 1); i2 = int(i4, 2); i8 = abs(i4); r4 = real(i4) / 2; r8 = r4
    c4 = cmplx(r4, -r4); c8 = c4
    call pvmfinitsend(encoding, buffer)
    call pvmfpack(BYTE1, i1, 2, 2, info)
    call pvmfpack(INTEGER2, i2, 2, 2, info)
    call pvmfpack(INTEGER4, i4, 2, 2, info)
    call pvmfpack(INTEGER8, i8, 2, 2, info)
    call show('pack of INTEGER8', info)
    call pvmfpack(REAL4, r4, 2, 2, info)
    call pvmfpack(REAL8, r8, 2, 2, info)
    call pvmfpack(COMPLEX8, c4, 2, 2, info)
    call pvmfpack(COMPLEX16, c8, 2, 2, info)
    call pvmfpack(99, i4, 1, 1, info)
    call show('pack of no type', info)
    call loop_back
    i8 = 0
    call pvmfunpack(BYTE1, i1(2), 2, 1, info)
    call pvmfunpack(INTEGER2, i2(2), 2, 1, info)
    call pvmfunpack(INTEGER4, i4(2), 2, 1, info)
    call pvmfunpack(INTEGER8, i8(2), 2, 1, info)
    call pvmfunpack(REAL4, r4(2), 2, 1, info)
    call pvmfunpack(REAL8, r8(2), 2, 1, info)
    call pvmfunpack(COMPLEX8, c4(2), 2, 1, info)
    call pvmfunpack(COMPLEX16, c8(2), 2, 1, info)
    print '(12i3)', i1, i2, i4, i8
    print '(18f5.1)', r4, r8, c4, c8
    call pvmfunpack(INTEGER4, i4, 1, 1, info)
    call show('unpack past the end', info)
  end subroutine

  subroutine strings
    character(12) :: text
    integer :: bytes, tag, source, length
    call pvmfinitsend(PVMDEFAULT, buffer)
    call pvmfpack(STRING, 'hello world', 7, 1, info)
    call loop_back
    call pvmfbufinfo(buffer, bytes, tag, source, info)
    print '(a, 2(1x, i0), 1x, l1)', 'a string of 7:', bytes, tag, source == me
    text = repeat('.', 12)
    call pvmfunpack(STRING, text, 7, 1, info)
    print '(a, i0, 3a)', 'unpacked -> ', info, ' "', text, '"'
    call loop_back
    text = repeat('.', 12)
    call pvmfunpack(STRING, text, 3, 1, info)
    print '(a, i0, 3a)', 'unpacked 3 -> ', info, ' "', text, '"'
    call loop_back
    call pvmfunpack(INTEGER4, length, 1, 1, info)
    print '(a, z0)', 'its first word: ', length
  end subroutine

  subroutine buffers
    integer :: made, old, active, context
    call pvmfmkbuf(PVMRAW, made)
    call pvmfsetsbuf(made, old)
    call pvmfgetsbuf(active)
    call holds('mkbuf, setsbuf and getsbuf', made > 0 .and. active == made .and. old /= made)
    call loop_back
    call pvmfgetrbuf(active)
    call pvmfsetrbuf(0, old)
    call holds('getrbuf and setrbuf', active == buffer .and. old == buffer)
    call pvmffreebuf(old, info)
    call show('freebuf', info)
    call pvmffreebuf(old, info)
    call show('freebuf again', info)
    call pvmfnewcontext(context)
    call pvmfsetcontext(context, old)
    call pvmfgetcontext(active)
    call holds('contexts', context > 0 .and. old == 0 .and. active == context)
    call pvmfsetcontext(0, old)
    call pvmffreecontext(context, info)
    call show('freecontext', info)
  end subroutine

  subroutine messages
    integer :: source, tag, length
    real(8) :: got(4)
    call pvmfnrecv(-1, -1, buffer)
    call show('nrecv', buffer)
    call pvmfprobe(-1, -1, buffer)
    call show('probe', buffer)
    call pvmftrecv(-1, -1, 0, 1000, buffer)
    call show('trecv', buffer)
    call pvmfsend(me, 2, info)
    call pvmftrecv(me, 2, -1, 0, buffer)
    call holds('trecv without a limit', buffer > 0)
    got = 0
    call pvmfpsend(me, 3, [1.5d0, 2.5d0, 3.5d0], 3, REAL8, info)
    call pvmfprecv(-1, -1, got, 4, REAL8, source, tag, length, info)
    print '(a, 4f4.1, 3(1x, i0), 1x, l1)', 'precv', got, tag, length, info, source == me
  end subroutine

  subroutine mailboxes
    integer :: index, value, i
    do i = 1, 2
      call pvmfinitsend(PVMDEFAULT, buffer)
      call pvmfpack(INTEGER4, 10 * i, 1, 1, info)
      call pvmfputinfo('box  ', buffer, PVMMBOXMULTIINSTANCE, index)
      call show('putinfo', index)
    end do
    call pvmfrecvinfo('box', 1, PVMMBOXDEFAULT, buffer)
    call pvmfunpack(INTEGER4, value, 1, 1, info)
    call show('recvinfo', value)
    if (command_argument_count() > 0) call list_mailboxes
    call pvmfdelinfo('box', 0, PVMMBOXDEFAULT, info)
    call show('delinfo', info)
  end subroutine

  ! Real PVM's routine never gets past the first entry, so this is done only when an argument asks for it.
  subroutine list_mailboxes
    integer :: classes, entries, index, owner, flags, i
    character(16) :: name
    info = -1
    do i = 1, 3
      call pvmfgetmboxinfo('bo', name, classes, entries, index, owner, flags, info)
      if (info < 0) exit
      print '(2a, 4(1x, i0), 1x, l1)', 'getmboxinfo: ', trim(name), classes, entries, index, flags, owner == me
    end do
    call show('getmboxinfo', info)
  end subroutine

  subroutine together(instance)
    integer, intent(in) :: instance
    integer :: values(5), gathered(3), share
    call pvmfbarrier('team', 3, info)
    values = 2**(instance + 1)
    call pvmfreduce(PvmMax, values(1), 1, INTEGER4, 21, 'team', 0, info)
    call pvmfreduce(PvmMin, values(2), 1, INTEGER4, 22, 'team', 0, info)
    call pvmfreduce(PvmSum, values(3), 1, INTEGER4, 23, 'team', 0, info)
    call pvmfreduce(PvmProduct, values(4), 1, INTEGER4, 24, 'team', 0, info)
    call pvmfreduce(either, values(5), 1, INTEGER4, 25, 'team', 0, info)
    call pvmfscatter(share, [7, 8, 9], 1, INTEGER4, 6, 'team', 0, info)
    call pvmfgather(gathered, share + 10 * instance, 1, INTEGER4, 7, 'team', 0, info)
    if (instance == 0) print '(a, 8(1x, i0))', 'reduced and gathered', values, gathered
    call pvmffreezegroup('team', 3, info)
    if (instance == 0) call show('freezegroup', info)
  end subroutine

  subroutine work
    integer :: instance, value, count, sibling
    call pvmfrecv(parent, 3, buffer)
    call pvmfunpack(INTEGER4, value, 1, 1, info)
    call pvmfsiblings(count, 1, sibling)
    call pvmfjoingroup('team', instance)
    call together(instance)
    call pvmfrecv(parent, 4, buffer)
    call pvmfinitsend(PVMDEFAULT, buffer)
    call pvmfpack(INTEGER4, [value, count, sibling], 3, 1, info)
    call pvmfsend(parent, 8, info)
    call pvmfrecv(parent, 9, buffer)
  end subroutine

  subroutine lead
    integer :: instance, count, tid, ptid, host, flags, answer(3), i, found
    character(1024) :: program
    call pvmfjoingroup('team', instance)
    call show('joingroup', instance)
    call pvmfspawn('no-such-pvm-program', PVMDEFAULT, '*', 1, workers, count)
    print '(a, 2(1x, i0))', 'spawn of an absent program', count, workers(1)
    call pvmfspawn(self, PVMDEFAULT, '*', 2, workers, count)
    call show('spawn', count)
    call pvmfinitsend(PVMDEFAULT, buffer)
    call pvmfpack(INTEGER4, 33, 1, 1, info)
    call pvmfmcast(2, workers, 3, info)
    call together(0)
    call pvmfgsize('team', count)
    call show('gsize', count)
    call pvmfgetinst('team', workers(1), instance)
    call pvmfgettid('team', instance, tid)
    call holds('getinst and gettid', tid == workers(1))
    call pvmfinitsend(PVMDEFAULT, buffer)
    call pvmfbcast('team', 4, info)
    call show('bcast', info)
    do i = 1, 2
      call pvmfrecv(workers(i), 8, buffer)
      call pvmfunpack(INTEGER4, answer, 3, 1, info)
      print '(a, 2(1x, i0), 1x, l1)', 'a worker heard, and has siblings', answer(1:2), answer(3) == workers(2)
    end do
    found = 0
    count = -1
    call pvmftasks(0, count, tid, ptid, host, flags, program, info)
    call holds('tasks succeeds', info >= 0)
    do i = 2, count
      call pvmftasks(0, count, tid, ptid, host, flags, program, info)
      if (any(tid == workers) .and. ptid == me .and. program == self) found = found + 1
    end do
    call show('workers among the tasks', found)
    call pvmflvgroup('team', info)
    call show('lvgroup', info)
  end subroutine

  subroutine killing
    integer :: tid, i
    call pvmfnotify(PVMTASKEXIT, 10, 2, workers, info)
    call pvmfpstat(workers(1), info)
    call show('pstat', info)
    do i = 1, 2
      if (i == 1) call pvmfkill(workers(i), info)
      if (i == 2) call pvmfsendsig(workers(i), 9, info)
      call pvmfrecv(-1, 10, buffer)
      call pvmfunpack(INTEGER4, tid, 1, 1, info)
      call holds('notified of the end', tid == workers(i))
    end do
    call pvmfpstat(workers(1), info)
    call show('pstat of the dead', info)
  end subroutine
end program
