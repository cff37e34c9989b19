"""Recorded plans, and the profiler."""

from gpuhal.plans.profiler import Profile, profile
from gpuhal.plans.replay import Plan, plan

__all__ = ["Plan", "Profile", "plan", "profile"]
