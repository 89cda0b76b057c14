! What the test programs share, in lines that suit both source forms.
      subroutine check(holds, what)
        logical, intent(in) :: holds
        character(len=*), intent(in) :: what
        if (holds) return
        write (0, '(2a)') 'this does not hold: ', what
        error stop 1
      end subroutine
