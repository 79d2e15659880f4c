#include "compiler/kernel/lowering.h"

namespace fuseproof {

Piece Lowering::spread(Place from, AxisSet axes, const std::string& prefix) {
  Piece piece{std::move(from), {}};
  for (size_t axis = 0; axis < fusion.domain.size(); ++axis) {
    const int64_t lanes = axis == index_of(piece.place.vector_axis) ? piece.place.lanes : 1;
    if ((axes >> axis) % 2 == 0 || fusion.domain[axis] == lanes) continue;
    piece.coordinates.push_back(
        builder.variable(prefix + std::to_string(piece.coordinates.size()), fusion.domain[axis] / lanes));
    piece.place.point[axis] = Affine::of(piece.coordinates.back(), lanes);
  }
  return piece;
}

std::vector<Piece> Lowering::with_tail(const Piece& piece) {
  const size_t axis = index_of(piece.place.vector_axis);
  const int64_t rest = piece.place.lanes == 1 ? 0 : fusion.domain[axis] % piece.place.lanes;
  if (rest == 0) return {piece};
  Piece tail = piece;
  tail.place.lanes = 1;
  tail.coordinates.back() = builder.variable("tail", rest);
  tail.place.point[axis] = Affine::of(tail.coordinates.back()) + (fusion.domain[axis] - rest);
  return {piece, tail};
}

RowThreads Lowering::declare_row_threads() {
  RowThreads threads;
  if (schedule.is_inner()) threads.row = builder.thread_number("row", schedule.row_threads);
  threads.sharer = builder.thread_number("warp", schedule.sharers());
  threads.lane = builder.thread_number("lane", schedule.shuffled_peers());
  if (!schedule.is_inner()) threads.row = builder.thread_number("row", schedule.row_threads);
  threads.peer = (threads.sharer * schedule.shuffled_peers()) + threads.lane;
  return threads;
}

std::vector<size_t> Lowering::writes_for_each_row() const {
  std::vector<size_t> numbers;
  for (size_t i = 0; i < fusion.writes.size(); ++i) {
    if (!fusion.writes[i].in_reduction_loop) numbers.push_back(i);
  }
  return numbers;
}

std::vector<kernel::RegId> Lowering::or_zero(TermId term, const Place& place,
                                             const std::function<void(const std::function<void()>&)>& guard) {
  std::vector<kernel::RegId> registers(static_cast<size_t>(place.lanes));
  for (kernel::RegId& reg : registers) reg = builder.zero(fusion.terms[term].dtype);
  guard([&] {
    const Lanes value = emitter(place).emit(term);
    for (size_t lane = 0; lane < registers.size(); ++lane) builder.assign(registers[lane], value[lane]);
  });
  return registers;
}

}  // namespace fuseproof
