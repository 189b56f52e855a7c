! Associate names, and names for them, for the array result of a function further down.
program main
  implicit none
  integer, parameter :: n = 3000
  integer :: x(n), y(n), i, z(n, 2)
  x = [(mod(i, 53), i = 1, n)]
  associate (a => twice(x))
    y = a + 1 ! simd
    print *, sum(y)
    associate (b => a)
      y = b + a ! simd
      print *, sum(y), sum(b)
      associate (c => b)
        y = c * 3 + cshift(b, 1)
        print *, sum(y), maxloc(c)
      end associate
    end associate
    associate (b => a + 1)
      y = b * 2
      print *, sum(y)
      associate (c => b)
        y = c - a ! simd
        print *, sum(y)
      end associate
    end associate
  end associate
  associate (a => grown(x))
    z = a - 1
    associate (b => a)
      z = z + b ! simd
      print *, sum(z)
      y = sum(b, 2)
      print *, sum(y)
    end associate
  end associate
  associate (a => x * three())
    y = a + 1
    associate (b => a)
      y = y + b
      print *, sum(y)
    end associate
  end associate
contains
  integer function three()
    three = 3
  end function
  function twice(v)
    integer, intent(in) :: v(:)
    integer :: twice(size(v))
    twice = 2 * v
  end function
  function grown(v)
    integer, intent(in) :: v(:)
    integer, allocatable :: grown(:, :)
    grown = spread(v, 2, 2)
  end function
end
