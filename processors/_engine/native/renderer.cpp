#include "renderer.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace framestep {
namespace {

u8* bytes(Buffer& buffer) { return reinterpret_cast<u8*>(buffer.data()); }
Buffer buffer_of(size_t size) { return Buffer((size + kSlack) / sizeof(float) + 1); }
// Rounded up to what the widest kernel writes at once, so that a row never spills into the next.
size_t stride_of(size_t row_bytes) { return (row_bytes + 31) / 32 * 32; }

bool fits(const Taps& taps, size_t source_size) {
  for (size_t i = 0; i < taps.size(); ++i) {
    if (static_cast<size_t>(taps.first[i]) + taps.count[i] > source_size) return false;
  }
  return taps.size() >= 1 && taps.size() <= kMaxSide;
}

// Rounding may leave the sum one off. These bounds keep every product within 16 bits by 16.
bool is_linear(const Taps& taps) {
  for (size_t i = 0; taps.most == 2 && i < taps.size(); ++i) {
    if (taps.weights[2 * i] + taps.weights[2 * i + 1] > 2049) return false;
  }
  return taps.most == 2;
}

Plan checked(Plan plan) {
  require(plan.height >= 1 && plan.height <= kMaxSide && plan.width >= 1 && plan.width <= kMaxSide,
          "frame sides must be within 1..8192");
  require(plan.channels == 1 || plan.channels == 3, "frames need 1 or 3 channels");
  const bool gray = plan.gray != Gray::kNone;
  require(!(gray || plan.recolor) || (plan.channels == 3 && !plan.floats), "gray and recolour need RGB bytes");
  require(!plan.recolor || (plan.recolor->tolerance >= 1 && plan.recolor->tolerance <= 256),
          "the tolerance must be within 1..256");
  if (plan.resize == Resize::kNone) return plan;
  require(fits(plan.across, plan.width) && fits(plan.down, plan.height) &&
              plan.across.channels == (gray ? 1 : plan.channels),
          "the taps do not fit the frame");
  require(plan.resize == Resize::kArea || !(plan.floats || plan.gray == Gray::kFloat32),
          "floats can be resized by area only");
  require(
      plan.resize != Resize::kBlocks || (plan.height % plan.down.size() == 0 && plan.width % plan.across.size() == 0),
      "blocks need whole factors");
  require(plan.resize != Resize::kLinear || (is_linear(plan.across) && is_linear(plan.down)),
          "linear taps are two weights that add up to 2048");
  return plan;
}

}  // namespace

Renderer::Renderer(const Kernels& kernels, Plan unchecked)
    : plan(checked(std::move(unchecked))),
      kernels_(kernels),
      sized_{plan.resize == Resize::kNone ? plan.height : plan.down.size(),
             plan.resize == Resize::kNone ? plan.width : plan.across.size(),
             plan.gray == Gray::kNone ? plan.channels : 1, plan.floats || plan.gray == Gray::kFloat32},
      arranger_(sized_, plan.arrangement),
      in_row_bytes_(plan.width * plan.channels * (plan.floats ? sizeof(float) : 1)),
      pooled_(buffer_of(plan.height * in_row_bytes_ + 3 * kBlock)),
      gray_row_(buffer_of(plan.width * sizeof(float))),
      sum_row_(buffer_of(sized_.width * sized_.channels * sizeof(float))),
      resized_row_(buffer_of(sized_.row_bytes())),
      color_row_(in_row_bytes_ + kSlack),
      dirty_rows_(plan.height, 1),
      changed_blocks_((plan.height * plan.width + kBlock - 1) / kBlock) {
  const bool sums_floats = plan.resize == Resize::kArea || plan.resize == Resize::kLinear;
  prepared_stride_ = stride_of(sums_floats                      ? sized_.width * sized_.channels * sizeof(float)
                               : plan.resize == Resize::kBlocks ? plan.width * sized_.channels
                                                                : sized_.row_bytes());
  if (plan.resize != Resize::kNone) prepared_ = buffer_of(plan.height * prepared_stride_);
}

void Renderer::take_pixels(const std::vector<const u8*>& frames) {
  require(plan.floats ? frames.size() == 1 : !frames.empty(), "wrong number of frames");
  table_.clear();
  for (size_t y = 0, offset = 0; y < plan.height; ++y, offset += in_row_bytes_) {
    dirty_rows_[y] |= kernels_.pool(frames.data(), frames.size(), offset, in_row_bytes_, bytes(pooled_) + offset);
  }
}

void Renderer::take_indices(const std::vector<const u8*>& frames, const std::vector<const u8*>& before,
                            const u8* table) {
  require(!plan.floats && !frames.empty(), "indices need a plan for bytes, and at least one frame");
  const size_t pixels = plan.height * plan.width, table_size = 256 * plan.channels;
  if (before.size() != frames.size() || table_.empty() || std::memcmp(table_.data(), table, table_size) != 0) {
    table_.assign(table, table + table_size);
    for (size_t i = 0; i < 256; ++i) std::memcpy(&colors_[i], table + i * plan.channels, plan.channels);
    std::fill(changed_blocks_.begin(), changed_blocks_.end(), 1);
  } else {
    for (size_t f = 0; f < frames.size(); ++f)
      kernels_.find_changes(frames[f], before[f], pixels, changed_blocks_.data());
  }
  u8 *const begin = changed_blocks_.data(), *const end = begin + changed_blocks_.size();
  for (u8* flag = begin; (flag = static_cast<u8*>(std::memchr(flag, 1, end - flag))); *flag++ = 0) {
    expand_block(frames, flag - begin);
  }
}

void Renderer::expand_block(const std::vector<const u8*>& frames, size_t block) {
  const size_t start = block * kBlock, pixels = std::min(kBlock, plan.height * plan.width - start);
  u8* const out = bytes(pooled_) + start * plan.channels;
  if (pixels == kBlock) {
    kernels_.look_up(frames.data(), frames.size(), start, colors_.data(), plan.channels, out);
  } else {  // The kernel reads a whole block, which the frames' last one may not be.
    std::vector<std::array<u8, kBlock>> padded(frames.size());
    std::vector<const u8*> blocks;
    for (size_t f = 0; f < frames.size(); ++f) {
      blocks.push_back(static_cast<u8*>(std::memcpy(padded[f].data(), frames[f] + start, pixels)));
    }
    kernels_.look_up(blocks.data(), blocks.size(), 0, colors_.data(), plan.channels, out);
  }
  const auto width = static_cast<std::uint32_t>(plan.width);
  for (size_t y = static_cast<std::uint32_t>(start) / width; y * width < start + pixels; ++y) dirty_rows_[y] = 1;
}

const u8* Renderer::recolored(const u8* row) {
  const Recolor rule = *plan.recolor;
  u8 lowest[3], span[3];
  for (size_t c = 0; c < 3; ++c) {
    lowest[c] = static_cast<u8>(std::max(rule.color[c] - rule.tolerance + 1, 0));
    span[c] = static_cast<u8>(std::min(rule.color[c] + rule.tolerance - 1, 255) - lowest[c]);
  }
  auto close = [&](size_t i, size_t c) -> u8 { return static_cast<u8>(row[i + c] - lowest[c]) <= span[c]; };
  auto matches = [&](size_t i) -> u8 { return close(i, 0) & close(i, 1) & close(i, 2); };
  // Most rows have no match. Trying every byte, not every third, lets the compiler find that out with vectors.
  u8 any = 0;
  for (size_t i = 0; i < in_row_bytes_; ++i) any |= matches(i);
  if (!any) return row;
  u8* out = color_row_.data();
  std::memcpy(out, row, in_row_bytes_);
  for (size_t i = 0, end = in_row_bytes_; i < end; i += 3) {
    if (matches(i)) std::memcpy(out + i, rule.replacement.data(), 3);
  }
  return out;
}

// Everything that needs one source row only: recolour, gray and the resize across.
void Renderer::prepare_row(size_t y, const Arithmetic& arithmetic) {
  const u8* row = bytes(pooled_) + y * in_row_bytes_;
  if (plan.recolor) row = recolored(row);
  if (plan.gray != Gray::kNone) {
    arithmetic.gray(plan.gray, row, plan.width, gray_row_.data());
    row = bytes(gray_row_);
  }
  if (plan.resize == Resize::kNone) return arranger_.take_row(y, row);
  u8* out = bytes(prepared_) + y * prepared_stride_;
  if (plan.resize == Resize::kBilinear) {
    arithmetic.bilinear_across(plan.across, row, out);
  } else if (plan.resize == Resize::kBlocks) {
    std::memcpy(out, row, plan.width * sized_.channels);
  } else if (sized_.floats) {
    arithmetic.area_across_floats(plan.across, reinterpret_cast<const float*>(row), reinterpret_cast<float*>(out));
  } else {
    arithmetic.area_across(plan.across, row, reinterpret_cast<float*>(out));
  }
}

void Renderer::average_blocks(const u8* rows, u8* out) const {
  const size_t tall = plan.height / sized_.height, wide = plan.width / sized_.width;
  const float share = 1.0f / static_cast<float>(tall * wide);
  for (size_t i = 0; i < sized_.width * sized_.channels; ++i) {
    const u8* corner = rows + i / sized_.channels * wide * sized_.channels + i % sized_.channels;
    std::int64_t sum = 0;
    for (size_t y = 0; y < tall; ++y) {
      for (size_t x = 0; x < wide; ++x) sum += corner[y * prepared_stride_ + x * sized_.channels];
    }
    const float mean = tall == 2 && wide == 2 ? static_cast<float>((sum + 2) >> 2) : static_cast<float>(sum) * share;
    kPortable.arithmetic.round(&mean, 1, out + i);
  }
}

void Renderer::resize_row(size_t y, const Arithmetic& arithmetic) {
  const Taps& down = plan.down;
  const size_t size = sized_.width * sized_.channels;
  const u8* rows = bytes(prepared_) + down.first[y] * prepared_stride_;
  u8* out = bytes(resized_row_);
  if (plan.resize == Resize::kBilinear) {
    arithmetic.bilinear_down(rows, prepared_stride_, &down.whole_weights[y * down.most], down.count[y], size, out);
  } else if (plan.resize == Resize::kLinear) {
    const u8* lower = rows + (down.count[y] - 1) * prepared_stride_;
    arithmetic.linear_down(reinterpret_cast<const float*>(rows), reinterpret_cast<const float*>(lower),
                           &down.whole_weights[2 * y], size, out);
  } else if (plan.resize == Resize::kBlocks) {
    average_blocks(bytes(prepared_) + y * (plan.height / sized_.height) * prepared_stride_, out);
  } else {
    float* sums = sized_.floats ? reinterpret_cast<float*>(out) : sum_row_.data();
    arithmetic.area_down(reinterpret_cast<const float*>(rows), prepared_stride_ / sizeof(float),
                         &down.weights[y * down.most], down.count[y], size, sums);
    if (!sized_.floats) arithmetic.round(sums, size, out);
  }
  arranger_.take_row(y, out);
}

bool Renderer::finish(u8* out) {
  const size_t num_dirty = std::count(dirty_rows_.begin(), dirty_rows_.end(), 1);
  const Arithmetic& arithmetic = 4 * num_dirty > 3 * plan.height ? kernels_.arithmetic : kernels_.light_arithmetic;
  for (size_t y = 0; y < plan.height; ++y) {
    if (dirty_rows_[y]) prepare_row(y, arithmetic);
  }
  for (size_t y = 0; plan.resize != Resize::kNone && y < sized_.height; ++y) {
    u8 dirty = 0;
    for (std::int32_t tap = 0; tap < plan.down.count[y]; ++tap) dirty |= dirty_rows_[plan.down.first[y] + tap];
    if (dirty) resize_row(y, arithmetic);
  }
  std::fill(dirty_rows_.begin(), dirty_rows_.end(), 0);
  return arranger_.finish(out);
}

}  // namespace framestep
