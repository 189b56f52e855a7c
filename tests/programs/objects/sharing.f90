! An object's storage under two names, and what the targets of a call read unseen.
module cells
  implicit none
  integer, parameter :: n = 120
  integer :: field(n) = 1
  type cell
    integer :: u = 1
    integer, allocatable :: row(:)
  contains
    procedure :: look, shift, set, pair
    procedure, nopass :: constant
    generic :: either => look
  end type
  type, extends(cell) :: wall
    integer :: depth(n) = 2
    integer, pointer :: far(:) => null()
  contains
    procedure :: look => wall_look
    procedure, nopass :: constant => other_constant
  end type
  type, extends(cell) :: probe
  contains
    procedure :: look => probe_look
  end type
  type, extends(cell) :: wordy
    character(4) :: word = 'abc'
  contains
    procedure :: look => wordy_look
  end type
contains
  elemental integer function look(self, i)
    class(cell), intent(in) :: self
    integer, intent(in) :: i
    look = self%row(n + 1 - i) + self%u
  end function

  elemental integer function wall_look(self, i)
    class(wall), intent(in) :: self
    integer, intent(in) :: i
    wall_look = self%depth(n + 1 - i) + self%row(max(i - 1, 1)) + self%far(n + 1 - i)
  end function

  elemental integer function probe_look(self, i)
    class(probe), intent(in) :: self
    integer, intent(in) :: i
    probe_look = field(n + 1 - i) + self%u
  end function

  elemental integer function wordy_look(self, i)
    class(wordy), intent(in) :: self
    integer, intent(in) :: i
    character(8) :: text
    write (text, '(i8)') i
    wordy_look = len_trim(adjustl(text) // self%word) + len_trim(adjustl(text))
  end function

  elemental integer function constant(i)
    integer, intent(in) :: i
    constant = 3 * i
  end function

  elemental integer function other_constant(i)
    integer, intent(in) :: i
    other_constant = 5 * i
  end function

  pure subroutine set(self, i)
    class(cell), intent(inout) :: self
    integer, intent(in) :: i
    self%row(i) = self%constant(i)
  end subroutine

  pure subroutine shift(self, i)
    class(cell), intent(inout) :: self
    integer, intent(in) :: i
    self%row(i) = self%row(max(i - 1, 1)) + 1
  end subroutine

  elemental subroutine pair(self, other)
    class(cell), intent(inout) :: self
    class(cell), intent(in) :: other
    self%u = self%u + 2 * other%u
  end subroutine

  subroutine exercise(c, index, aimed, maybe)
    class(cell), intent(inout) :: c
    integer, intent(in) :: index(:)
    integer, intent(inout), target :: aimed(:)
    class(cell), intent(in), optional :: maybe
    integer :: i, y(n)
    do concurrent (i = 1:n) ! simd
      call c%set(i)
    end do
    print *, sum(c%row * index)
    do concurrent (i = 1:n) ! serial
      call c%shift(i)
    end do
    y = c%look(index)
    print *, sum(y * index)
    c%row = c%look(index)
    print *, sum(c%row * index)
    field = c%look(index)
    print *, sum(field * index)
    aimed = c%look(index)
    print *, sum(aimed * index)
    y = c%either(index) + c%constant(index)
    print *, sum(y * index)
    do concurrent (i = 1:n)
      if (present(maybe)) y(i) = maybe%constant(i)
    end do
    print *, sum(y * index)
  end subroutine
end module

program sharing
  use cells
  implicit none
  type(cell) :: plain
  type(wall) :: w
  type(probe) :: p
  type(wordy) :: s
  class(cell), allocatable :: row(:)
  integer, target :: aimed(n)
  integer :: i, index(n)

  index = [(i, i = 1, n)]
  aimed = index
  plain%row = index
  w%row = index
  p%row = index
  s%row = index
  w%far => aimed
  call exercise(s, index, aimed)
  call exercise(plain, index, aimed)
  call exercise(p, index, aimed, w)
  call exercise(w, index, aimed, p)

  allocate (probe :: row(n))
  row%u = index ! simd
  call row(:n / 2)%pair(row(n / 2 + 1:)) ! simd
  print *, sum(row%u * index)
  ! Each element reads the one that was stored just before it.
  call row(2:)%pair(row(:n - 1))
  print *, sum(mod(row%u, 1000) * index)
end program
