project('weather', 'fortran')

physics = library('physics', 'src/constants.f90', 'src/moisture.f90')
executable('weather', 'app/main.f90', link_with: physics)
