// Self-attention for a few queries at a time, whose scores then stay in the cache. The queries run
// across the lanes, so the softmax works on whole packs.
#pragma once

#include "ccnn/backend/cpu/detail/shared_range.hpp"
#include "ccnn/backend/detail/attention_call.hpp"
#include "ccnn/backend/detail/exponential.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <std::same_as<float> T>
class AttentionThread {
  using Pack = simd::Pack<T>;
  static constexpr int width = simd::width<T>;
  static constexpr Index panel = Gemm<T>::column_block;

 public:
  static constexpr Index queries = 48;  ///< Whole tiles, as the rows or the columns of a product.

  static Index scratch_size(AttentionCall<T> const& call) {
    return Gemm<T>::panel_size + call.tokens * (queries + 2 * round_up(call.depth, panel));
  }

  AttentionThread(AttentionCall<T> const& call, T* scratch)
      : call_(call),
        room_(scratch),
        scores_(room_ + Gemm<T>::panel_size, {call.tokens, queries}),
        keys_(scores_.data() + scores_.size(), {call.tokens, round_up(call.depth, panel)}),
        values_(keys_.data() + keys_.size(), {keys_.extent(1) / panel, call.tokens, panel}) {
    std::fill_n(scores_.data(), scores_.size(), T{0});  // Lanes with no query are computed too.
  }

  /// Takes the queries from `first` on, of a head that is counted through all the samples.
  void run(Index head, Index first) {
    if (std::exchange(loaded_head_, head) != head) load(head);
    Index const count = std::min(queries, call_.tokens - first);
    Gemm<T>::run(keys_.slice(1, 0, call_.depth), input(head, 0).slice(0, first, count).transposed(),
                 scores_.slice(1, 0, count), {.scale = call_.scale()}, room_);
    T shares[queries];
    for (Index lane = 0; lane < count; lane += width)
      simd::store(shares + lane, 1 / exponentiate(&scores_(0, lane)));
    auto const output = of_head(call_.output, 1, head).slice(0, first, count);
    for (Index column = 0; column < call_.depth; column += panel) {
      Index const columns = std::min(panel, call_.depth - column);
      Gemm<T>::run(scores_.slice(1, 0, count).transposed(),
                   values_[column / panel].slice(1, 0, columns), output.slice(1, column, columns),
                   {}, room_);
    }
    for (Index i = 0; i < count; ++i) {
      T* const row = &output(i, 0);
      for (Index j = 0; j < call_.depth; ++j) row[j] *= shares[i];
    }
  }

 private:
  /// (tokens, depth), in an array that has `parts` such for each head.
  template <class Value>
  View<Value, 2> of_head(Value* array, Index parts, Index head) const {
    Index const pitch = parts * call_.heads * call_.depth;
    return {array + head / call_.heads * call_.tokens * pitch + head % call_.heads * call_.depth,
            {call_.tokens, call_.depth},
            {pitch, 1}};
  }

  /// The queries, keys or values.
  [[nodiscard]] View<T const, 2> input(Index head, Index part) const {
    return of_head(call_.input + part * call_.heads * call_.depth, 3, head);
  }

  void load(Index head) const {
    pack_panel<T, T>(input(head, 1), keys_.data(), keys_.stride(0));
    for (Index column = 0; column < call_.depth; column += panel) {
      pack_panel<T, T>(input(head, 2).slice(1, column, std::min(panel, call_.depth - column)),
                       values_[column / panel].data(), panel);
    }
  }

  /// Turns a pack of queries' scores into weights, and gives their sums.
  Pack exponentiate(T* scores) const {
    Index const end = call_.tokens * queries;
    // One running maximum would wait for each comparison in turn.
    Pack tops[4];
    std::fill_n(tops, 4, simd::load(scores));
    for (Index at = end % (4 * queries); at < end; at += 4 * queries) {
      CCNN_UNROLL
      for (int i = 0; i < 4; ++i) tops[i] = larger(tops[i], simd::load(scores + at + i * queries));
    }
    for (Index at = 0; at < end % (4 * queries); at += queries)
      tops[0] = larger(tops[0], simd::load(scores + at));
    Pack const top = larger(larger(tops[0], tops[1]), larger(tops[2], tops[3]));
    Pack sum{};
    for (Index at = 0; at < end; at += queries) {
      Pack const weights = exp2_of_negative(simd::load(scores + at) - top);
      simd::store(scores + at, weights);
      sum += weights;
    }
    return sum;
  }

  AttentionCall<T> const& call_;
  T* room_;
  View<T, 2> scores_;  ///< (keys, queries)
  View<T, 2> keys_;
  View<T, 3> values_;  ///< As the panels that Gemm takes in place.
  Index loaded_head_ = -1;
};

template <std::same_as<float> T>
void tuned_attention(Cpu& backend, AttentionCall<T> const& call) {
  using Thread = AttentionThread<T>;
  Workspace<Cpu> scratch(backend);
  auto const memory = scratch.take<T>(backend.threads(), Thread::scratch_size(call));
  Index const per_head = divide_up(call.tokens, Thread::queries);
  share_range(backend, call.samples * call.heads * per_head, [&](int part, auto const& take) {
    Thread thread(call, memory[part].data());
    take([&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) thread.run(i / per_head, i % per_head * Thread::queries);
    });
  });
}

}  // namespace ccnn::detail::inline CCNN_ISA
