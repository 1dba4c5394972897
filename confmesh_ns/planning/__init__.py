"""What is settled before training: the device, the sizes, the schedule, and whether the job fits in memory."""
