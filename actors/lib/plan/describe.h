// plan/describe.h: all that makes an actor what it is, as one value that can be compared.
#pragma once
#include "plan/plan.h"

// An object with a member for each part, named as a user would know it. Two plans give equal
// objects exactly if a process of the one can serve the other; a fan-out that comes or goes beside
// the actor is no part of that. The caller owns it.
json_t *plan_describe(const plan_actor_t *actor);
