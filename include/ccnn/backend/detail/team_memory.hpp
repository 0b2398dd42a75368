// A team's working arrays: in shared memory while it lasts, and then in a workspace.
//
// A kernel's arrays are laid out by code that calls memory.take<T>(count). That code runs once on
// the host with a TeamMemoryPlanner, to measure, and then in each team with a TeamMemory. Copying
// the memory starts a stage: what the copy hands out is free again for the next copy.
#pragma once

#include "ccnn/backend/workspace.hpp"

namespace ccnn::detail {

struct TeamMemoryPlan {
  Index shared_limit = 0;
  Index shared_bytes = 0;
  Index spilled_bytes = 0;  ///< For each team.
  std::byte* spilled = nullptr;

  template <class B>
  void reserve(Workspace<B>& workspace, Index teams) {
    spilled = workspace.template take<std::byte>(teams, spilled_bytes).data();
  }
};

class TeamMemoryPlanner {
 public:
  explicit TeamMemoryPlanner(TeamMemoryPlan& plan) : plan_(&plan) {}

  // The layouts that call this are compiled for the device too.
  template <class T>
  CCNN_HD T* take(Index count) {
    Index const bytes = round_up(count * Index{sizeof(T)}, alignment);
    (shared_ + bytes <= plan_->shared_limit ? shared_ : spilled_) += bytes;
    plan_->shared_bytes = larger(plan_->shared_bytes, shared_);
    plan_->spilled_bytes = larger(plan_->spilled_bytes, spilled_);
    return nullptr;
  }

 private:
  TeamMemoryPlan* plan_;
  Index shared_ = 0;
  Index spilled_ = 0;
};

/// Without `Spills`, the compiler knows that every array is in shared memory, which is faster.
template <bool Spills>
class TeamMemory {
 public:
  CCNN_HD TeamMemory(TeamMemoryPlan const& plan, auto const& team)
      : shared_(team.shared()),
        shared_left_(plan.shared_limit),
        spilled_(plan.spilled + team.index() * plan.spilled_bytes) {}

  template <class T>
  CCNN_HD T* take(Index count) {
    Index const bytes = round_up(count * Index{sizeof(T)}, alignment);
    if (Spills && bytes > shared_left_) return reinterpret_cast<T*>((spilled_ += bytes) - bytes);
    shared_left_ -= bytes;
    return reinterpret_cast<T*>((shared_ += bytes) - bytes);
  }

 private:
  std::byte* shared_;
  Index shared_left_;
  std::byte* spilled_;
};

/// Lays out a stage in memory that the next stage will reuse.
template <class Stage, class Memory, class... Sizes>
CCNN_HD Stage stage_in(Memory memory, Sizes... sizes) {
  return Stage(memory, sizes...);
}

}  // namespace ccnn::detail
