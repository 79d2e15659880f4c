#pragma once

// Memory that remembers, for each cell, what was stored there and who touched it last.
//
// Blocks run one after another, and a clock ticks at the start of each block and at each barrier. An earlier access
// is therefore unordered with ours exactly when it came from an earlier block of this launch, or from another thread
// in this tick. So a race is found whichever way it happened to come out.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/plan/call.h"

namespace fuseproof::sim {

/// One definition of a value at run time. A write in place keeps the lineage and adds a generation.
struct Version {
  uint32_t lineage = 0;  ///< A cell that was never written has lineage 0.
  uint32_t generation = 0;

  /// Whether a cell that `writer` stored belongs to this version.
  bool includes(Version writer) const {
    return lineage != 0 && writer.lineage == lineage && writer.generation <= generation;
  }
};

class Clock {
 public:
  void start_launch();
  void start_block();
  void pass_barrier() { ++now_; }

  uint32_t now() const { return now_; }
  bool is_in_this_launch(uint32_t tick) const { return tick >= launch_start_; }
  bool is_in_earlier_block(uint32_t tick) const { return tick >= launch_start_ && tick < block_start_; }
  size_t block_at(uint32_t tick) const;

 private:
  uint32_t now_ = 0;
  uint32_t launch_start_ = 1;
  uint32_t block_start_ = 1;
  std::vector<uint32_t> block_starts_ = {1};
};

/// What is wrong with an access, other than its address.
struct Conflict {
  enum class Kind : uint8_t { RaceWithWrite, RaceWithRead, WrongContent };
  Kind kind;
  int64_t byte;
  size_t block = 0;  ///< In a race, the other access came from this block.
  uint16_t thread = 0;
  Version found = {};  ///< If the content is wrong, the cell holds this version.
};

class Memory {
 public:
  /// Every access starts on a multiple of `cell_bytes`, and covers whole cells.
  Memory(Bytes bytes, int64_t cell_bytes);

  Bytes& bytes() { return bytes_; }
  int64_t size() const { return std::ssize(bytes_); }

  /// Makes every cell unwritten again.
  void forget() { cells_.assign(cells_.size(), {}); }

  std::optional<Conflict> note_read(int64_t address, int64_t size, Version expected, const Clock& clock,
                                    uint16_t thread);
  std::optional<Conflict> note_write(int64_t address, int64_t size, Version version, const Clock& clock,
                                     uint16_t thread);

  /// The distinct bytes read plus the distinct bytes written, launch by launch.
  int64_t traffic() const { return traffic_; }

 private:
  struct Cell {
    Version version;
    uint32_t write_tick = 0;
    uint32_t read_tick = 0;
    uint16_t writer = 0;
    uint16_t reader = 0;
    uint16_t other_reader = 0;  ///< It differs from `reader` if several threads read in that tick.
  };

  static std::optional<Conflict> race_with_write(const Cell& cell, int64_t byte, const Clock& clock, uint16_t thread);

  Bytes bytes_;
  int cell_shift_;
  std::vector<Cell> cells_;
  int64_t traffic_ = 0;
};

inline std::optional<Conflict> Memory::race_with_write(const Cell& cell, int64_t byte, const Clock& clock,
                                                       uint16_t thread) {
  if (!clock.is_in_earlier_block(cell.write_tick) && (cell.write_tick != clock.now() || cell.writer == thread))
    return std::nullopt;
  return Conflict{Conflict::Kind::RaceWithWrite, byte, clock.block_at(cell.write_tick), cell.writer};
}

inline std::optional<Conflict> Memory::note_read(int64_t address, int64_t size, Version expected, const Clock& clock,
                                                 uint16_t thread) {
  const int64_t cell_bytes = int64_t{1} << cell_shift_;
  for (int64_t byte = address; byte < address + size; byte += cell_bytes) {
    Cell& cell = cells_[static_cast<size_t>(byte >> cell_shift_)];
    if (auto race = race_with_write(cell, byte, clock, thread)) return race;
    if (!expected.includes(cell.version))
      return Conflict{.kind = Conflict::Kind::WrongContent, .byte = byte, .found = cell.version};
    if (!clock.is_in_this_launch(cell.read_tick)) traffic_ += cell_bytes;
    if (cell.read_tick == clock.now()) {
      if (thread != cell.reader) cell.other_reader = thread;
    } else if (!clock.is_in_earlier_block(cell.read_tick)) {
      // A reader in an earlier block is kept, because it races with every later write of this launch.
      cell.read_tick = clock.now();
      cell.reader = cell.other_reader = thread;
    }
  }
  return std::nullopt;
}

inline std::optional<Conflict> Memory::note_write(int64_t address, int64_t size, Version version, const Clock& clock,
                                                  uint16_t thread) {
  const int64_t cell_bytes = int64_t{1} << cell_shift_;
  for (int64_t byte = address; byte < address + size; byte += cell_bytes) {
    Cell& cell = cells_[static_cast<size_t>(byte >> cell_shift_)];
    if (auto race = race_with_write(cell, byte, clock, thread)) return race;
    const uint16_t reader = cell.reader != thread ? cell.reader : cell.other_reader;
    if (clock.is_in_earlier_block(cell.read_tick) || (cell.read_tick == clock.now() && reader != thread)) {
      return Conflict{Conflict::Kind::RaceWithRead, byte, clock.block_at(cell.read_tick), reader};
    }
    if (!clock.is_in_this_launch(cell.write_tick)) traffic_ += cell_bytes;
    cell.version = version;
    cell.write_tick = clock.now();
    cell.writer = thread;
  }
  return std::nullopt;
}

}  // namespace fuseproof::sim
