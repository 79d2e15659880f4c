#include "oracle/checker/solver.h"

#include <fstream>

#include "compiler/ir/error.h"
#include "compiler/ir/id.h"
#include "oracle/checker/enumerate.h"

namespace fuseproof::checker {
namespace {

/// When the cache is this full it is dropped along with Z3's context, so a long campaign's memory stays flat.
constexpr size_t kCacheEntries = 4'000;

void append_key(const Formula& formula, std::vector<int64_t>& key) {
  const std::vector<int64_t>& strides = formula.affine.strides();
  key.insert(key.end(), {static_cast<int64_t>(formula.kind), formula.affine.offset(), std::ssize(strides),
                         std::ssize(formula.bound), std::ssize(formula.parts)});
  key.insert(key.end(), strides.begin(), strides.end());
  for (VarId var : formula.bound) key.push_back(static_cast<int64_t>(var));
  for (const Formula& part : formula.parts) append_key(part, key);
}

/// Comparisons are kept as differences, so the same access pattern at another address has the same key.
std::vector<int64_t> key_of(const Query& query) {
  std::vector<int64_t> key = {std::ssize(query.extents)};
  key.insert(key.end(), query.extents.begin(), query.extents.end());
  append_key(query.formula, key);
  return key;
}

}  // namespace

Z3Solver& Solver::z3() {
  if (!z3_) z3_ = std::make_unique<Z3Solver>(options_.resource_limit);
  return *z3_;
}

Answer Solver::solve(const Query& query) {
  ++queries_;
  if (!options_.dump_folder.empty()) dump(query);
  if (cache_.size() == kCacheEntries) {
    cache_.clear();
    z3_.reset();
  }
  std::vector<int64_t> key = key_of(query);
  if (const auto known = cache_.find(key); known != cache_.end()) return known->second;
  return cache_.emplace(std::move(key), decide(query)).first->second;
}

Answer Solver::decide(const Query& query) {
  // Z3 takes milliseconds over any quantifier, where a small query is searched in microseconds.
  constexpr int64_t kQuickSearch = 200'000;
  Answer answer;
  if (allows_shortcuts() && query.formula.has_quantifier())
    answer = enumerate(query, std::min(kQuickSearch, options_.enumeration_budget));
  if (answer.status == Answer::Status::Unknown) answer = z3().solve(query);
  if (answer.status == Answer::Status::Unknown) {
    z3_.reset();
    answer = z3().solve(query);
  }
  return answer.status == Answer::Status::Unknown ? enumerate(query, options_.enumeration_budget) : answer;
}

void Solver::dump(const Query& query) {
  std::error_code ignored;
  std::filesystem::create_directories(options_.dump_folder, ignored);
  const std::filesystem::path path = options_.dump_folder / fmt::format("{:04}-{}.smt2", queries_, query.name);
  std::ofstream file(path);
  file << "; " << query.name << ": unsat means that this hazard cannot happen\n" << z3().to_smtlib(query);
  file.close();
  if (!file) bad_input({}, "cannot write {}", path.string());
}

}  // namespace fuseproof::checker
