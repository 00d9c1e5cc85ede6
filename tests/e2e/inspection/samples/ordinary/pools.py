# SAFE
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

if __name__ == "__main__":
    with ThreadPoolExecutor(4) as threads, multiprocessing.Pool(2) as processes:
        print(list(threads.map(abs, range(8))), processes.map(abs, range(8)))
