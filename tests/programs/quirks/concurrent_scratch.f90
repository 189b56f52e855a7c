program scratch
  implicit none
  type vec
    real :: x, y
  end type
  type bag
    integer :: k(2)
    character(:), allocatable :: s
  end type
  type(bag) :: bags(6000)
  type(vec) :: vs(6000), w
  real :: pos(3, 6000), r(6000), d(3), big(5000, 4), total
  real(selected_real_kind(18)) :: wide(6000)
  integer :: i
  forall (i = 1:6000) pos(:, i) = [i, 2 * i, -i]  ! simd
  forall (i = 1:6000) vs(i) = vec(i, 1)  ! simd
  do concurrent (i = 1:6000)  ! simd
    d = pos(:, i) - pos(:, 1)
    w = vs(i)
    w%y = w%y + d(3)
    r(i) = sum(d**2) + w%y
  end do
  print *, r(7), d, w
  total = 0
  do concurrent (i = 1:4)
    big(:, i) = r(i:i + 4999) * i + total  ! simd
    total = total + big(9, i)
  end do
  wide = r  ! threads
  print *, total, maxval(wide), minval(wide, mask=wide < -1)  ! threads
  bags = bag([1, 2], 'hello')  ! threads
  bags(1)%s = 'first'
  bags(2:) = bags(:5999)  ! threads
  print *, bags(2)%s, bags(3)%s
end
