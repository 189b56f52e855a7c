FC = gfortran
FFLAGS = -O2 -Wall

weather: main.o moisture.o constants.o
	$(FC) $(FFLAGS) -o $@ $^

vpath %.f90 src app
%.o: %.f90
	$(FC) $(FFLAGS) -c $<

moisture.o: constants.o
main.o: moisture.o constants.o
