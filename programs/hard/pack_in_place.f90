! PACK of a few hundred elements, nearly all kept, back into the array that it reads.
program survivors
  implicit none
  real(8) :: height(3000), mass(3000)
  integer :: tag(3000), round, have, left, i
  logical :: keep(3000)
  height = [(i, i = 1, 3000)]; mass = 2 * height; tag = [(i, i = 1, 3000)]
  have = 500 + command_argument_count()
  do round = 1, 200000
    keep(:have) = .true.
    keep(1 + mod(round * 37, have)) = .false.
    left = count(keep(:have))
    height(:left) = pack(height(:have), keep(:have))
    mass(:left) = pack(mass(:have), keep(:have))
    tag(:left) = pack(tag(:have), keep(:have))
    height(have) = round; mass(have) = -round; tag(have) = round
  end do
  print *, sum(height(:have)), sum(mass(:have)), sum(tag(:have))
end program
