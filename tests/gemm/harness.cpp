#include "harness.cuh"

namespace gemm_test {
namespace {

using test::index3;
using test::layout3;

/// Rows along memory, or columns if `turned`. Unaligned ones are now and then neither.
layout3 draw_layout(index3 extent, bool turned, bool aligned, test::random& rng) {
  const int inner = turned ? 1 : 2;
  const int outer = 3 - inner;
  const auto padded = [&](std::size_t items) {
    items = std::max<std::size_t>(items, 1);
    return aligned ? lw::detail::round_up(items, 16) : items + rng.below(2) * rng.below(4);
  };
  layout3 result{.extent = extent, .stride = {}, .span = 0};
  result.stride[inner] = !aligned && rng.below(8) == 0 ? 2 : 1;
  const int middle = rng.below(4) == 0 ? 0 : outer;  // batches may be interleaved
  result.stride[middle] = padded(extent[inner] * result.stride[inner]);
  result.stride[outer - middle] = padded(extent[middle] * result.stride[middle]);
  result.span = extent[outer - middle] * result.stride[outer - middle];
  return result;
}

/// An array of a trial, with NaN in its padding, and its mirror on the host.
struct mirrored : array {
  item_type type{};
  std::function<const std::byte*()> before, after;

  [[nodiscard]] number read(const std::byte* items, index3 at) const {
    return type.read(items + layout.offset(at) * type.bytes);
  }
};

template <class Bits>
void allocate(mirrored& x, bool written, bool numbers, test::trial& t) {
  const auto fill = [layout = x.layout, type = x.type, numbers](std::span<Bits> items,
                                                                test::random& rng) {
    std::array<Bits, 25> choices{};  // -2 to 2, in each part
    for (int i = 0; i < 25; ++i)
      type.write(&choices[i], number(i % 5 - 2, i / 5 - 2));  // NOLINT(*-integer-division)
    std::memset(items.data(), 0xff, items.size_bytes());
    if (numbers)
      layout.for_each([&](index3 at) { items[layout.offset(at)] = choices[rng.below(25)]; });
  };
  const auto items =
      written ? t.input_output<Bits>(x.layout.span, fill) : t.input<Bits>(x.layout.span, fill);
  x.data = items.data();
  x.before = [=] { return std::as_bytes(items.before()).data(); };
  x.after = [=] { return std::as_bytes(items.host()).data(); };
}

mirrored make(const layout3& layout, item_type type, bool written, bool numbers, test::trial& t) {
  mirrored x{{nullptr, layout}, type, {}, {}};
  const auto way = type.bytes == 1   ? allocate<std::uint8_t>
                   : type.bytes == 2 ? allocate<std::uint16_t>
                   : type.bytes == 4 ? allocate<std::uint32_t>
                   : type.bytes == 8 ? allocate<std::uint64_t>
                                     : allocate<std::array<std::uint64_t, 2>>;
  way(x, written, numbers, t);
  return x;
}

/// An operand's lines along K, packed.
class lines {
 public:
  lines(const mirrored& x, int k_axis, bool conjugated)
      : batches_(x.layout.extent[0]),
        count_(x.layout.extent[3 - k_axis]),
        k_(x.layout.extent[k_axis]),
        items_(x.layout.size()) {
    const std::byte* const host = x.before();
    x.layout.for_each([&](index3 at) {
      const number value = conjugated ? std::conj(x.read(host, at)) : x.read(host, at);
      items_[(at[0] * count_ + at[3 - k_axis]) * k_ + at[k_axis]] = {
          static_cast<std::int8_t>(value.real()), static_cast<std::int8_t>(value.imag())};
    });
  }

  [[nodiscard]] number dot(const lines& other, index3 at, bool complex) const {
    const part* const a = line(at[0], at[1]);
    const part* const b = other.line(at[0], at[2]);
    int real = 0;
    int imaginary = 0;
    for (std::size_t i = 0; i < k_; ++i) real += a[i].real * b[i].real;
    for (std::size_t i = 0; complex && i < k_; ++i) {
      real -= a[i].imaginary * b[i].imaginary;
      imaginary += a[i].real * b[i].imaginary + a[i].imaginary * b[i].real;
    }
    return {1.0 * real, 1.0 * imaginary};
  }

 private:
  struct part {
    std::int8_t real, imaginary;
  };
  [[nodiscard]] const part* line(std::size_t batch, std::size_t number) const {
    return items_.data() + (batch % batches_ * count_ + number) * k_;
  }

  std::size_t batches_, count_, k_;
  std::vector<part> items_;
};

/// Powers of two, which differ by batch, by line, by both or by neither.
struct drawn_scales {
  std::size_t batches, count;
  test::array<float> items;

  drawn_scales(std::size_t all_batches, std::size_t all_lines, test::trial& t)
      : batches(t.rng().below(2) == 0 ? 1 : all_batches),
        count(t.rng().below(3) == 0 ? 1 : all_lines),
        items(t.input<float>(batches * count, [](std::span<float> all, test::random& rng) {
          for (float& scale : all) scale = std::ldexp(0.5F, static_cast<int>(rng.below(3)));
        })) {}

  [[nodiscard]] scale_matrix on_device() const {
    return scale_matrix(items.data(), batches, count);
  }
  [[nodiscard]] double at(std::size_t batch, std::size_t line) const {
    return items.host()[batch % batches * count + line % count];
  }
};

/// Compares each item, or a sample of a large product, and requires the padding to be untouched.
void verify(const mirrored& d, std::size_t k, const std::function<number(index3)>& wanted) {
  const std::size_t bytes = d.type.bytes;
  std::vector<std::byte> rest(d.after(), d.after() + d.layout.span * bytes);
  const std::size_t one_in = 1 + d.layout.size() * (k + 100) / (std::size_t{1} << 22);
  test::random rng(k);
  d.layout.for_each([&](index3 at) {
    number got = d.read(rest.data(), at);
    number right = got;
    if (std::isnan(got.real()) || rng.below(one_in) == 0) {
      std::array<double, 2> rounded{};
      d.type.write(&rounded, wanted(at));
      right = d.type.read(&rounded);
    }
    if (got != right)
      FAIL("D(" << at[0] << ", " << at[1] << ", " << at[2] << ") is " << got << ", not " << right);
    std::memset(&rest[d.layout.offset(at) * bytes], 0xff, bytes);
  });
  if (std::ranges::any_of(rest, [](std::byte x) { return x != std::byte{0xff}; }))
    FAIL("D's padding was written");
}

}  // namespace

void check(const variant& way, const gemm_size& size, test::trial& t, layouts kind) {
  const auto [batches, m, n, k] = size;
  test::random& rng = t.rng();
  const bool any = kind == layouts::any;
  const bool aligned = t.size() % 3 == 0;
  const auto turns = [&] { return kind != layouts::aligned && rng.below(2) == 0; };
  const std::size_t shared = rng.below(5);  // A, B or neither has a single batch
  const mirrored a = make(draw_layout({shared == 0 ? 1 : batches, m, k}, turns(), aligned, rng),
                          way.in, false, true, t);
  const mirrored b = make(draw_layout({shared == 1 ? 1 : batches, k, n}, !turns(), aligned, rng),
                          way.in, false, true, t);

  enum { none, unread, in_place, apart, one_row };
  const std::size_t c_kind = any ? rng.below(7) % 5 : 0;
  const mirrored d = make(draw_layout({batches, m, n}, any && rng.below(3) == 0, aligned, rng),
                          way.out, true, c_kind == in_place, t);
  const index3 c_extent = c_kind == one_row ? index3{1, 1, n} : d.layout.extent;
  const mirrored c = c_kind == none || c_kind == in_place
                         ? d
                         : make(draw_layout(c_extent, rng.below(3) == 0, aligned, rng), way.out,
                                false, c_kind != unread, t);

  product job{.size = size,
              .a = a,
              .b = b,
              .c = c.data == d.data ? array{} : array{c},
              .d = d,
              .a_scale = {},
              .b_scale = {}};
  const double imaginary = way.out.complex ? 1 : 0;
  if (any && rng.below(2) == 0) job.alpha = {-2, imaginary};
  if (c_kind >= in_place) job.beta = {3, -imaginary};
  job.conjugate_a = way.in.complex && rng.below(2) == 0;
  job.conjugate_b = way.in.complex && rng.below(2) == 0;
  std::vector<drawn_scales> scales;
  if (any && way.scales && rng.below(3) != 0) {
    scales = {{batches, m, t}, {batches, n, t}};
    job.a_scale = scales[0].on_device();
    job.b_scale = scales[1].on_device();
  }

  const auto strides = [](const array& x) {
    return lw::detail::text(x.layout.stride[0], " ", x.layout.stride[1], " ", x.layout.stride[2]);
  };
  CAPTURE(way.name, batches, m, n, k, shared, c_kind, strides(a), strides(b), strides(d));
  CAPTURE(job.conjugate_a, job.conjugate_b);
  t.run([&](cudaStream_t stream) { way.call(job, stream); },
        [&] {
          const lines rows(a, 2, job.conjugate_a);
          const lines columns(b, 1, job.conjugate_b);
          verify(d, job.size.k, [&](index3 at) {
            number value = job.alpha * rows.dot(columns, at, way.in.complex);
            if (!scales.empty()) value *= scales[0].at(at[0], at[1]) * scales[1].at(at[0], at[2]);
            if (c_kind >= in_place) value += job.beta * c.read(c.before(), at);
            return way.marks ? mark_place{}(value, at[1], at[2], at[0]) : value;
          });
        });
}

std::vector<variant> all_variants() {
  std::vector<variant> all;
  for (const auto& some : {half_variants(), float_variants(), byte_variants(), wide_variants()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

}  // namespace gemm_test
