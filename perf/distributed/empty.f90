! Its time is that of starting and ending a job.
program empty
end program empty
