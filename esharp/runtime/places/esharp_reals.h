/* The functions of one kind of real, ES_REAL, and of its complex numbers, for a device's kernels.

   This is both CUDA C++ and OpenCL C, which has no templates. So it is read once for each kind, and
   each name ends in its type, as es_cexp_float. Branch cuts are those of C's functions. */

#define ES_OWN(name) ES_JOINED(es_##name##_, ES_REAL)
#define ES_Z ES_OWN(complex)
#define ES_PAIR ES_OWN(pair)
#define ES_OVER(x, y) ES_JOINED(es_divide_, ES_REAL)(x, y)
#define ES_OF_COMPLEX(name) ES_FUNCTION ES_Z ES_JOINED(es_##name##_, ES_REAL)(ES_Z z)

ES_FUNCTION ES_Z ES_PAIR(ES_REAL re, ES_REAL im) {
  const ES_Z z = {re, im};
  return z;
}

ES_FUNCTION ES_Z ES_OWN(product)(ES_Z a, ES_Z b) {
  return ES_PAIR(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* Smith's method, as gfortran has it. */
ES_FUNCTION ES_Z ES_OWN(quotient)(ES_Z a, ES_Z b) {
  if (fabs(b.re) < fabs(b.im)) {
    const ES_REAL ratio = ES_OVER(b.re, b.im), divisor = b.re * ratio + b.im;
    return ES_PAIR(ES_OVER(a.re * ratio + a.im, divisor), ES_OVER(a.im * ratio - a.re, divisor));
  }
  const ES_REAL ratio = ES_OVER(b.im, b.re), divisor = b.im * ratio + b.re;
  return ES_PAIR(ES_OVER(a.im * ratio + a.re, divisor), ES_OVER(a.im - a.re * ratio, divisor));
}

/* A driver's own may lose the sign of a NaN. */
ES_FUNCTION ES_REAL ES_OWN(nextafter)(ES_REAL x, ES_REAL y) {
  return x != x || y != y ? x + y : nextafter(x, y);
}

/* ---- Powers to an integer ---- */

/* The products that libgcc makes for an exponent of up to 32 bits. */
ES_FUNCTION ES_REAL ES_OWN(power)(ES_REAL x, int32_t n) {
  uint32_t left = n < 0 ? -(uint32_t)n : n;
  ES_REAL power = left & 1 ? x : 1;
  while (left >>= 1) {
    x *= x;
    if (left & 1) power *= x;
  }
  return n < 0 ? ES_OVER(1, power) : power;
}

/* Those that libgfortran makes for the rest: it takes the reciprocal first. */
ES_FUNCTION ES_REAL ES_OWN(long_power)(ES_REAL x, int64_t n) {
  ES_REAL power = 1;
  if (n < 0) x = ES_OVER(power, x);
  for (uint64_t left = n < 0 ? -(uint64_t)n : n; left;) {
    if (left & 1) power *= x;
    if (left >>= 1) x *= x;
  }
  return power;
}

ES_FUNCTION ES_Z ES_OWN(complex_power)(ES_Z z, int64_t n) {
  ES_Z power = {1, 0};
  if (n < 0) z = ES_OWN(quotient)(power, z);
  for (uint64_t left = n < 0 ? -(uint64_t)n : n; left;) {
    if (left & 1) power = ES_OWN(product)(power, z);
    if (left >>= 1) z = ES_OWN(product)(z, z);
  }
  return power;
}

/* ---- Complex functions ---- */

ES_OF_COMPLEX(times_i) { return ES_PAIR(-z.im, z.re); }
ES_OF_COMPLEX(over_i) { return ES_PAIR(z.im, -z.re); }

/* A zero factor wins over an infinite one, so that a real argument gives a real result. */
ES_FUNCTION ES_REAL ES_OWN(scaled)(ES_REAL size, ES_REAL factor) {
  return factor == 0 && !isfinite(size) ? factor : size * factor;
}

ES_OF_COMPLEX(cexp) {
  const ES_REAL size = exp(z.re);
  return ES_PAIR(size * cos(z.im), ES_OWN(scaled)(size, sin(z.im)));
}

ES_OF_COMPLEX(clog) {
  const ES_REAL large = fmax(fabs(z.re), fabs(z.im)), small = fmin(fabs(z.re), fabs(z.im));
  const ES_REAL angle = atan2(z.im, z.re);
  /* Near the unit circle, the logarithm of the rounded modulus would have no right digits. */
  if (large > 0.5f && large < 2 && angle == angle)
    return ES_PAIR(log1p(fma(small, small, (large - 1) * (large + 1))) / 2, angle);
  return ES_PAIR(log(hypot(z.re, z.im)), angle);
}

ES_OF_COMPLEX(csqrt) {
  if (z.re == 0 && z.im == 0) return ES_PAIR(0, z.im);
  if (isinf(z.im)) return ES_PAIR(fabs(z.im), z.im);
  /* Scaled by a square, so that the sum neither overflows nor loses its digits. */
  const ES_REAL root = fmax(fabs(z.re), fabs(z.im)) > 1 ? 0.5f : 4096, square = root * root;
  const ES_REAL x = z.re * square, y = z.im * square;
  const ES_REAL large = sqrt((fabs(x) + hypot(x, y)) / 2) / root;
  const ES_REAL small = fabs(z.im) / (2 * large);
  if (z.re >= 0) return ES_PAIR(large, copysign(small, z.im));
  return ES_PAIR(small, copysign(large, z.im));
}

ES_FUNCTION ES_Z ES_OWN(cpow)(ES_Z z, ES_Z exponent) {
  if (z.re == 0 && z.im == 0 && exponent.re > 0) return ES_PAIR(0, 0);
  return ES_OWN(cexp)(ES_OWN(product)(exponent, ES_OWN(clog)(z)));
}

ES_OF_COMPLEX(csinh) {
  return ES_PAIR(sinh(z.re) * cos(z.im), ES_OWN(scaled)(cosh(z.re), sin(z.im)));
}

ES_OF_COMPLEX(ccosh) {
  return ES_PAIR(cosh(z.re) * cos(z.im), ES_OWN(scaled)(sinh(z.re), sin(z.im)));
}

ES_OF_COMPLEX(ctanh) {
  const ES_REAL sine = sin(z.im), cosine = cos(z.im);
  if (fabs(z.re) > 22)
    return ES_PAIR(copysign((ES_REAL)1, z.re), 4 * sine * cosine * exp(-2 * fabs(z.re)));
  const ES_REAL s = sinh(z.re), divisor = s * s + cosine * cosine;
  return ES_PAIR(s * cosh(z.re) / divisor, sine * cosine / divisor);
}

/* These three are Kahan's formulas, which lose no digits near the branch points. */
ES_OF_COMPLEX(casin) {
  const ES_Z a = ES_OWN(csqrt)(ES_PAIR(1 - z.re, -z.im));
  const ES_Z b = ES_OWN(csqrt)(ES_PAIR(1 + z.re, z.im));
  return ES_PAIR(atan2(z.re, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re));
}

ES_OF_COMPLEX(cacos) {
  const ES_Z a = ES_OWN(csqrt)(ES_PAIR(1 - z.re, -z.im));
  const ES_Z b = ES_OWN(csqrt)(ES_PAIR(1 + z.re, z.im));
  return ES_PAIR(2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re));
}

ES_OF_COMPLEX(cacosh) {
  const ES_Z a = ES_OWN(csqrt)(ES_PAIR(z.re - 1, z.im));
  const ES_Z b = ES_OWN(csqrt)(ES_PAIR(z.re + 1, z.im));
  return ES_PAIR(asinh(a.re * b.re + a.im * b.im), 2 * atan2(a.im, b.re));
}

ES_OF_COMPLEX(catanh) {
  const ES_REAL x = fabs(z.re), distance = hypot(1 - x, z.im);
  return ES_PAIR(copysign(log1p(4 * (x / distance) / distance) / 4, z.re),
                 atan2(2 * z.im, (1 - x) * (1 + x) - z.im * z.im) / 2);
}

ES_OF_COMPLEX(csin) { return ES_OWN(over_i)(ES_OWN(csinh)(ES_OWN(times_i)(z))); }
ES_OF_COMPLEX(ccos) { return ES_OWN(ccosh)(ES_OWN(times_i)(z)); }
ES_OF_COMPLEX(ctan) { return ES_OWN(over_i)(ES_OWN(ctanh)(ES_OWN(times_i)(z))); }
ES_OF_COMPLEX(catan) { return ES_OWN(over_i)(ES_OWN(catanh)(ES_OWN(times_i)(z))); }
ES_OF_COMPLEX(casinh) { return ES_OWN(over_i)(ES_OWN(casin)(ES_OWN(times_i)(z))); }

#undef ES_OWN
#undef ES_Z
#undef ES_PAIR
#undef ES_OVER
#undef ES_OF_COMPLEX
#undef ES_REAL
