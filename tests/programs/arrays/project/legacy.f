C     The fixed form, with a variable that has an intrinsic's name.
      PROGRAM LEGACY
      USE FIELD, NOT_SIZE => SIZE
      IMPLICIT NONE
      INTEGER SIZE, TOTAL
      SIZE = 10
      CALL HPF_DISTRIBUTE(HEIGHTS, (/ SIZE /))
      HEIGHTS = 1
      TOTAL = NINT(SUM(SUM_PREFIX(HEIGHTS,
     &                            EXCLUSIVE=.TRUE.)))
      IF (MY_PROCESSOR() .EQ. 0) PRINT '(I0)', TOTAL
      END
