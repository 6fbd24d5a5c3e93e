"""Records, intervals, time maps, errors and the kernel decorator, which every stage shares."""
