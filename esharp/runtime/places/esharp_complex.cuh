/* Complex functions for GPU kernels, on the branch cuts that C's have. Part of esharp_kernels.cuh. */

template <class T> struct es_complex {
  T re, im;
};

template <class T> ES_FUNCTION es_complex<T> operator*(es_complex<T> a, es_complex<T> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* Smith's method, as gfortran has it. */
template <class T> ES_FUNCTION es_complex<T> operator/(es_complex<T> a, es_complex<T> b) {
  if (fabs(b.re) < fabs(b.im)) {
    const T ratio = b.re / b.im, divisor = b.re * ratio + b.im;
    return {(a.re * ratio + a.im) / divisor, (a.im * ratio - a.re) / divisor};
  }
  const T ratio = b.im / b.re, divisor = b.im * ratio + b.re;
  return {(a.im * ratio + a.re) / divisor, (a.im - a.re * ratio) / divisor};
}

#define ES_OF_COMPLEX(name) template <class T> ES_FUNCTION es_complex<T> name(es_complex<T> z)

ES_OF_COMPLEX(es_times_i) { return {-z.im, z.re}; }
ES_OF_COMPLEX(es_over_i) { return {z.im, -z.re}; }

/* A zero factor wins over an infinite one, so that a real argument gives a real result. */
template <class T> ES_FUNCTION T es_scaled(T size, T factor) {
  return factor == 0 && !isfinite(size) ? factor : size * factor;
}

ES_OF_COMPLEX(es_cexp) {
  const T size = exp(z.re);
  return {size * cos(z.im), es_scaled(size, sin(z.im))};
}

ES_OF_COMPLEX(es_clog) {
  const T large = fmax(fabs(z.re), fabs(z.im)), small = fmin(fabs(z.re), fabs(z.im));
  const T angle = atan2(z.im, z.re);
  /* Near the unit circle, the logarithm of the rounded modulus would have no right digits. */
  if (large > T(0.5) && large < 2 && angle == angle)
    return {log1p(fma(small, small, (large - 1) * (large + 1))) / 2, angle};
  return {log(hypot(z.re, z.im)), angle};
}

ES_OF_COMPLEX(es_csqrt) {
  if (z.re == 0 && z.im == 0) return {0, z.im};
  if (isinf(z.im)) return {fabs(z.im), z.im};
  /* Scaled by a square, so that the sum neither overflows nor loses its digits. */
  const T root = fmax(fabs(z.re), fabs(z.im)) > 1 ? T(0.5) : T(4096), square = root * root;
  const T large = sqrt((fabs(z.re * square) + hypot(z.re * square, z.im * square)) / 2) / root;
  const T small = fabs(z.im) / (2 * large);
  if (z.re >= 0) return {large, copysign(small, z.im)};
  return {small, copysign(large, z.im)};
}

template <class T> ES_FUNCTION es_complex<T> es_cpow(es_complex<T> z, es_complex<T> exponent) {
  if (z.re == 0 && z.im == 0 && exponent.re > 0) return {0, 0};
  return es_cexp(exponent * es_clog(z));
}

ES_OF_COMPLEX(es_csinh) { return {sinh(z.re) * cos(z.im), es_scaled(cosh(z.re), sin(z.im))}; }
ES_OF_COMPLEX(es_ccosh) { return {cosh(z.re) * cos(z.im), es_scaled(sinh(z.re), sin(z.im))}; }

ES_OF_COMPLEX(es_ctanh) {
  const T sine = sin(z.im), cosine = cos(z.im);
  if (fabs(z.re) > 22) return {copysign(T(1), z.re), 4 * sine * cosine * exp(-2 * fabs(z.re))};
  const T s = sinh(z.re), divisor = s * s + cosine * cosine;
  return {s * cosh(z.re) / divisor, sine * cosine / divisor};
}

/* These three are Kahan's formulas, which lose no digits near the branch points. */
ES_OF_COMPLEX(es_casin) {
  const es_complex<T> a = es_csqrt<T>({1 - z.re, -z.im}), b = es_csqrt<T>({1 + z.re, z.im});
  return {atan2(z.re, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re)};
}

ES_OF_COMPLEX(es_cacos) {
  const es_complex<T> a = es_csqrt<T>({1 - z.re, -z.im}), b = es_csqrt<T>({1 + z.re, z.im});
  return {2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re)};
}

ES_OF_COMPLEX(es_cacosh) {
  const es_complex<T> a = es_csqrt<T>({z.re - 1, z.im}), b = es_csqrt<T>({z.re + 1, z.im});
  return {asinh(a.re * b.re + a.im * b.im), 2 * atan2(a.im, b.re)};
}

ES_OF_COMPLEX(es_catanh) {
  const T x = fabs(z.re), distance = hypot(1 - x, z.im);
  return {copysign(log1p(4 * (x / distance) / distance) / 4, z.re),
          atan2(2 * z.im, (1 - x) * (1 + x) - z.im * z.im) / 2};
}

ES_OF_COMPLEX(es_csin) { return es_over_i(es_csinh(es_times_i(z))); }
ES_OF_COMPLEX(es_ccos) { return es_ccosh(es_times_i(z)); }
ES_OF_COMPLEX(es_ctan) { return es_over_i(es_ctanh(es_times_i(z))); }
ES_OF_COMPLEX(es_catan) { return es_over_i(es_catanh(es_times_i(z))); }
ES_OF_COMPLEX(es_casinh) { return es_over_i(es_casin(es_times_i(z))); }

#undef ES_OF_COMPLEX
