C     LOOPS WHOSE BODIES AND CALLEES USE GO TO. A MARK GIVES THE TIER.
      PROGRAM JUMPS
      PARAMETER (N=203)
      DOUBLE PRECISION A(N), B(N), HALVE, PICK, CLIP, X, ZERO
      INTEGER K(N)
      CLIP(X) = DMIN1(DSQRT(DABS(X)), 2.5D0)
      ZERO = 0
      DO 5 I = 1, N
    5 A(I) = DBLE(MOD(I*37, 23) - 11)
C     FORWARD, AND TO THE TERMINAL STATEMENT
      DO 10 I = 1, N  ! simd
         B(I) = 1
         IF (A(I) .LT. -5) GO TO 10
         IF (A(I) .GT. 5) GO TO 8
         B(I) = CLIP(A(I))
         GO TO 10
    8    B(I) = -A(I)
   10 B(I) = B(I) + 1
      CALL SHOW (B, N)
C     BACKWARD, WITH TWO WAYS OUT AND A LOOP IN A LOOP
      DO 20 I = 1, N  ! simd
         X = A(I)
         M = 0
   12    L = 0
   13    L = L + 1
         X = X*0.75D0 + L
         IF (X .GT. 9.5D0) GO TO 18
         IF (L .LT. MOD(I, 4)) GO TO 13
         M = M + 1
         IF (M .LT. MOD(I, 5)) GO TO 12
         X = -X
   18    B(I) = X + 100*M
   20 CONTINUE
      CALL SHOW (B, N)
C     A LOOP THAT IS ENTERED AT ITS TEST, AND BLOCKS OUT OF ORDER
      DO 30 I = 1, N  ! simd
         M = I
         GO TO 24
   22    M = M/3
   24    IF (M .GT. 7) GO TO 22
         GO TO 28
   26    B(I) = M
         GO TO 30
   28    M = M + 40
         GO TO 26
   30 END DO
      CALL SHOW (B, N)
C     COMPUTED, ALSO OUT OF RANGE; AND EACH FORM OF ARITHMETIC IF
      A(7) = ZERO/ZERO
      DO 40 I = 1, N  ! simd
         M = 0
         GO TO (31, 33, 31), MOD(I, 6) - 1
         M = M + 1
   31    M = M + 2
   33    IF (A(I)) 34, 35, 36
   34    M = M + 4
   35    M = M + 8
   36    IF (A(I)) 37, 38, 37
   37    M = M + 16
   38    IF (A(I)) 41, 41, 42
   41    M = M + 32
   42    IF (MOD(I, 3) - 1) 43, 40, 40
   43    M = M + 64
   40 B(I) = M
      A(7) = 0
      CALL SHOW (B, N)
C     OUT OF AN INNER LOOP, TO AN END IF, AND TO A SHARED TERMINATOR
      DO 50 I = 1, N  ! simd
         DO 45 J = 1, 9
            IF (J*J .GT. I) GO TO 46
   45    CONTINUE
   46    K(I) = J
         IF (A(I) .GT. 0) THEN
            IF (J .GT. 5) GO TO 47
            K(I) = -J
   47    END IF
         B(I) = K(I)
         DO 50 J = 1, 3
            IF (MOD(I+J, 2) .EQ. 0) GO TO 50
            B(I) = B(I)*2 + J
   50 CONTINUE
      CALL SHOW (B, N)
C     IN EXTERNAL FUNCTIONS
      DO 60 I = 1, N  ! simd
   60 B(I) = HALVE(A(I)) + PICK(I)
      CALL SHOW (B, N)
C     TWO WAYS INTO ONE LOOP
      DO 70 I = 1, N  ! serial
         M = I
         IF (MOD(I, 2) .EQ. 0) GO TO 64
   62    M = M - 3
   64    M = M/2
         IF (M .GT. 4) GO TO 62
   70 B(I) = M
      CALL SHOW (B, N)
      END
      DOUBLE PRECISION FUNCTION HALVE (X)
      DOUBLE PRECISION X
      HALVE = X
      IF (X) 99, 99, 10
   10 HALVE = HALVE/2
      IF (HALVE .GT. 1) GO TO 10
  900 FORMAT (I5)
   99 END
      DOUBLE PRECISION FUNCTION PICK (I)
      GO TO (10, 20), MOD(I, 3)
      PICK = 300
      RETURN
   10 PICK = 100
      RETURN
   20 PICK = 200
      END
      SUBROUTINE SHOW (B, N)
      DOUBLE PRECISION B(N)
      PRINT '(8F10.4)', B
      END
